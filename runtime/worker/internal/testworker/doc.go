// Testworker is the Worker that ../../testdata drives on workerd.
package main

//go:generate go tool qgen generate queues.yaml --handlers none
