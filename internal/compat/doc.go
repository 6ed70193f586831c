// Package compat holds the tests that keep qgen compatible with its first release. They build that release's programs
// from a stored copy of its source, and run them beside today's. docs/compatibility.md says what each test checks.
package compat
