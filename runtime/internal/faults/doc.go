// Package faults tests the runtime as an application uses it, under what goes wrong in production:
// crashes, failovers, connection limits, odd messages, hot keys and handlers that hang.
package faults
