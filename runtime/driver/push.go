package driver

// An OrderedPusher is a [Broker] that pushes messages to runtime.Process, and keeps their order itself. Process
// refuses a queue with order_by on any other broker.
type OrderedPusher interface {
	// PushInOrder is called at the start of each call of Process for an ordered queue, also one without messages.
	//
	// The broker must push a message only once each earlier one with its order key has been acked. Unless
	// o.ContinueAfterDeadLetter is set, it must also wait while the dead letter of such a message is open.
	PushInOrder(q Queue, o Order)
}
