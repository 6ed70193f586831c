// Package order hands out the messages of each order key one at a time, in the order of their sends. It owns the
// tables qgen_order_counters, qgen_order_keys and qgen_order_cursors.
//
// # Where a message is
//
// All messages are rows of qgen_messages, and their lane says what they wait for:
//
//	the home lane    the first message of each key; consumers fetch only from here
//	a key's lane     the messages behind it, sorted by due_at and seq
//	an early lane    messages from one sender's store whose predecessor has not arrived
//
// The home lane is the queue's own lane, or the inbox if the queue's messages come through another broker. So
// a fetch never looks at a waiting message, and costs the same however many wait.
//
// # Keys
//
// An order key that has messages has a row in qgen_order_keys. The key is held while its first message is in the
// home lane, or while the dead letter that blocks it is open. To advance a key that is not held is to move its
// next message to the home lane, or to delete its row if it has none. Whoever changes a key locks that row, and
// ends by advancing the key.
//
// Whether a key is held is always read from the messages and the dead letters themselves. So advancing is safe at
// any time, and it heals a key whose first message a program without order has acked.
//
// # Senders
//
// A sender locks the key's row in qgen_order_counters until it commits, so the sends of one key commit in the
// order of their rows. A sender in somebody else's transaction never locks a row of qgen_order_keys, as an ack
// would then wait for that transaction. It leaves a notice that names its keys, and a consumer advances them.
//
// A message that is relayed carries its counter's value in [driver.OrderHeader]. The consumer's store keeps the
// number that it expects next in qgen_order_cursors, under the lock of the key. A lower number is let through
// too, because only a claim can tell whether a message is a duplicate.
//
// # Operators
//
// An operator's commands have no consumer, and find a [Queue] in the tables. They list its blocked keys and gaps,
// skip gaps, and release its messages to a consumer without order.
//
// Package ordermodel checks these rules in a simulation.
package order
