// Package faults tests the runtime as an application uses it, under one production fault at a time: crashes,
// failovers, connection limits, messages that a server refuses, hot keys, and handlers that hang.
//
// The helpers that the tests share are in service_test.go. Package chaos applies many faults at once.
package faults
