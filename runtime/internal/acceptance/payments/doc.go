// Package payments is the generated code of the acceptance run.
package payments

//go:generate go tool qgen generate queues.yaml --handlers none
