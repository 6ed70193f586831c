package ordermodel

import (
	"cmp"
	"slices"
)

// A message is one send of an event. An event that is sent twice has two messages, with different numbers.
type message struct {
	number int // its place among the sends of the order key, from 0; also its id
	event  int // its idempotency key; the events of an order key are sent in rising order
}

// A row is a message in the consumer's store.
type row struct {
	message  message
	failures int
	leased   bool
	receipt  int  // changes with each fetch, so that only the latest delivery can settle the row
	deleted  bool // whether a program that knows no order has acked it
}

// A mistake is a wrong version of one rule. The simulation has to notice each, or it would prove nothing.
type mistake string

const (
	noMistake              mistake = ""
	ignoreNumbers          mistake = "make any waiting message due, whatever its number"
	dropLowNumbers         mistake = "take a number below the cursor for a duplicate"
	acceptStaleReceipts    mistake = "let any receipt settle the first message"
	releaseOnRetry         mistake = "make the next message due during a retry's back-off"
	continueBeforeBlocking mistake = "store the dead letter and block the key in two transactions"
	redriveAtTheEnd        mistake = "redrive a dead letter behind the waiting messages"
	neverHeal              mistake = "trust that each program makes the next message due"
)

// A store is the state of one order key in the consumer's store.
type store struct {
	continuePastDeadLetters bool
	mistake                 mistake

	cursor      int    // the number that comes next; each lower one has been due, or was skipped
	first       *row   // the only row that can be fetched; nil if there is none
	waiting     []*row // the other rows
	deadLetters []message
	receipts    int
}

func (s *store) isBlocked() bool { return len(s.deadLetters) > 0 && !s.continuePastDeadLetters }

// admit stores a message. On an SQL queue the send calls it, and otherwise the consumer does before it acks the broker.
func (s *store) admit(m message) {
	if s.mistake == dropLowNumbers && m.number < s.cursor {
		return
	}
	s.waiting = append(s.waiting, &row{message: m})
	s.advance()
}

// advance makes the next message due, unless one is due already, a dead letter blocks the key, or there is a gap.
func (s *store) advance() {
	if s.first == nil && !s.isBlocked() {
		s.makeNextDue()
	}
}

// makeNextDue takes the waiting message with the lowest number, unless a number before it is missing. A number
// below the cursor is taken too: only its claim can tell whether it is a duplicate.
func (s *store) makeNextDue() {
	if len(s.waiting) == 0 {
		return
	}
	next := s.lowestWaiting()
	if next.message.number > s.cursor && s.mistake != ignoreNumbers {
		return
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(r *row) bool { return r == next })
	s.first = next
	s.cursor = max(s.cursor, next.message.number+1)
}

func (s *store) lowestWaiting() *row {
	return slices.MinFunc(s.waiting, func(a, b *row) int { return cmp.Compare(a.message.number, b.message.number) })
}

// fetch leases the first message, and reports false if there is none to lease.
func (s *store) fetch() (_ row, ok bool) {
	if s.first == nil || s.first.leased || s.first.deleted {
		return row{}, false
	}
	s.receipts++
	s.first.leased = true
	s.first.receipt = s.receipts
	return *s.first, true
}

// expireLease lets the first message be fetched again, whether or not its worker is still alive.
func (s *store) expireLease() {
	if s.first != nil {
		s.first.leased = false
	}
}

func (s *store) isCurrent(receipt int) bool {
	if s.first == nil || s.first.deleted {
		return false
	}
	return s.first.receipt == receipt || s.mistake == acceptStaleReceipts
}

func (s *store) ack(receipt int) {
	if s.isCurrent(receipt) {
		s.first = nil
		s.advance()
	}
}

// ackWithoutOrder is the ack of a program that knows no order, and only deletes the row.
func (s *store) ackWithoutOrder(receipt int) {
	if s.isCurrent(receipt) {
		s.first.deleted = true
	}
}

// heal makes the next message due if the first has been deleted by ackWithoutOrder.
func (s *store) heal() {
	if s.first != nil && s.first.deleted && s.mistake != neverHeal {
		s.first = nil
		s.advance()
	}
}

// retry leaves the message in first place.
func (s *store) retry(receipt int) {
	if !s.isCurrent(receipt) {
		return
	}
	failed := s.first
	failed.failures++
	failed.leased = false
	failed.receipt = 0
	if s.mistake == releaseOnRetry {
		s.first = nil
		s.advance()
		s.waiting = append(s.waiting, failed)
		s.advance()
	}
}

// deadLetter replaces the first message by a dead letter, and reports false if the receipt is stale.
func (s *store) deadLetter(receipt int) bool {
	if !s.isCurrent(receipt) {
		return false
	}
	letter := s.first.message
	s.first = nil
	if s.mistake == continueBeforeBlocking {
		s.advance()
	}
	s.deadLetters = append(s.deadLetters, letter)
	s.advance()
	return true
}

// closeDeadLetter redrives or discards the oldest dead letter, and returns its message.
// A message that is redriven keeps its number, and so its place.
func (s *store) closeDeadLetter(redrive bool) message {
	letter := s.deadLetters[0]
	s.deadLetters = s.deadLetters[1:]
	if redrive && s.mistake == redriveAtTheEnd {
		s.advance()
	}
	if redrive {
		s.waiting = append(s.waiting, &row{message: letter})
	}
	s.advance()
	return letter
}

// skipGap moves the cursor to the lowest waiting number if the key waits for a missing one.
// It returns the range of the numbers that it has skipped.
func (s *store) skipGap() (from, to int) {
	if s.first != nil || s.isBlocked() || len(s.waiting) == 0 {
		return 0, 0
	}
	from, to = s.cursor, s.lowestWaiting().message.number
	s.cursor = to
	s.advance()
	return from, to
}
