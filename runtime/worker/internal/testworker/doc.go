// Testworker is the Worker that the tests in ../../testdata run on workerd.
package main

//go:generate go tool qgen generate queues.yaml --handlers none
