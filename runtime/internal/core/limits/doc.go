// Package limits bounds how many handlers run at once, and how fast they start.
//
// [Workers] and [KeyLocks] count within one process. A [Limiter] counts in the store, for all processes.
package limits
