// Package pause decides when a queue may start work. An operator, a handler's throttle and a breaker can each
// pause it, and the store has a record for each of these causes, which all processes share.
//
//	watcher.go  reads the records of all queues about once a second
//	gate.go     turns the records of one queue into permits
//	permit.go   the right to start work, which a pause ends
//	record.go   changes a record in the store
//	breaker.go  how a breaker counts failures and chooses its probes, without any I/O
//	results.go  records a throttle, a failure or a success
//	probe.go    leases and ends a breaker's probe
//	upkeep.go   reports a wait that nears the retention, and closes a breaker that was removed
//
// Each decision takes its time from the store, and needs nothing that a process remembers from earlier. The
// process's own clock only says when to read the store again.
package pause
