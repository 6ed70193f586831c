// Package events is the generated code of the acceptance run for topics and order.
package events

//go:generate go tool qgen generate queues.yaml --handlers none
