// Package idle has only tests: of what a process with many idle queues asks of its store, and of how soon those
// queues still notice a message or a failure.
package idle
