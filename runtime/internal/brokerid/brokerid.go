// Package brokerid makes the id by which an outbox tells the messages of one broker from another's.
// Rows in the outbox store this id, so it must never change for the same input.
package brokerid

// New returns the id of a broker of the given kind on the given server. Two brokers on one server
// differ if rename, the function from WithQueueNames, adds another prefix or suffix.
func New(kind, server string, rename func(queue string) string) string {
	return kind + " " + server + " " + sampleName(rename)
}

// sampleName returns what rename makes of a fixed name. A function that knows only the application's
// own queues may panic on that name, and then the result is empty.
func sampleName(rename func(string) string) string {
	defer func() { _ = recover() }()
	return rename("qgen")
}
