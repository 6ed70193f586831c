// Package ordermodel holds a seeded simulation of the protocol that keeps the messages of one order key in order.
// It shares no code with package sqlstore/order, which implements the protocol.
//
// The sender numbers the messages of each order key in the transaction of the send. The consumer's store keeps a
// row for each order key, and makes only one of its messages due at a time. Each method in store_test.go stands
// for one transaction of that store, and simulation_test.go calls them in a random order, among faults.
//
// The simulation checks two promises:
//
//   - When an effect commits, each earlier event of its order key has had its effect, or has been given up on:
//     discarded, skipped, or made a dead letter that the queue continues past.
//   - Once the faults end, each event that has reached the store and was not discarded has its effect.
//
// Order keys share nothing in this design, so the simulation has only one. It does not model a database's locks,
// groups, a sender that is restored from a backup, or a message without a number.
package ordermodel
