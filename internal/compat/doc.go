// Package compat holds the tests that keep qgen compatible with its first release. They build that
// release's programs from a stored copy of its source. See docs/compatibility.md.
package compat
