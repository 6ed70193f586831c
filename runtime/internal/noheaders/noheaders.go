// Package noheaders has the errors for what needs headers, and meets an adapter that does not keep them. Both the
// runtime and a store can be the first to notice that.
package noheaders

import "errors"

var (
	// ErrHeader is the error of a send with a user's header.
	ErrHeader = errors.New("this broker or store does not keep headers; put the value in the message")
	// ErrOrder is the error of a send to a queue with order_by, and of the consumer of one.
	ErrOrder = errors.New("the queue has order_by, and this broker has no headers to carry the order; " +
		"use newest_wins in its place")
)
