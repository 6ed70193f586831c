package queue

// searchFrom returns the lowest due_at from which the next search of the lane should read, or 0 for its start.
// It is safe for concurrent use. A search that leaves out what is below it need not make up for that: the
// subscription itself looks there, as often as that is cheap.
func (s *subscription) searchFrom() int64 { return 0 }
