// Package shop is the reference spec as the first release generated it, with its skeletons filled
// in. It is never generated again: it stands for code that users have checked in.
package shop
