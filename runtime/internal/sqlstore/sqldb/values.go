package sqldb

import (
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
)

// Placeholders returns "(?, ?, …)" with n arguments, for IN. There must be at least one.
func Placeholders(n int) string { return "(?" + strings.Repeat(", ?", n-1) + ")" }

// Rows returns n copies of row with commas between them, for VALUES. There must be at least one.
func Rows(row string, n int) string { return strings.Repeat(row+", ", n-1) + row }

// Args returns values as the arguments of a statement.
func Args[T any](values []T) []any {
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = v
	}
	return args
}

// Millis returns d as the tables store it. It rounds up, so that nothing happens early.
func Millis(d time.Duration) int64 { return int64((d + time.Millisecond - 1) / time.Millisecond) }

// FromMillis returns a stored duration.
func FromMillis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// Blob returns b as an argument for a NOT NULL column. A driver would pass a nil slice as NULL.
func Blob(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}

// Bit returns b as the tables store it: 1 or 0.
func Bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Hash returns a name of 64 hexadecimal digits for a list of texts. Such names are stored, so the
// result must never change.
func Hash(texts ...string) string {
	var joined []byte
	for _, text := range texts {
		joined = fmt.Appendf(joined, "%d:%s", len(text), text)
	}
	sum := sha256.Sum256(joined)
	return hex.EncodeToString(sum[:])
}

// StoredTime returns t as a table stores it, with 0 for the zero time.
func StoredTime(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// ScanTime returns a destination that scans a stored time into t, in UTC. NULL gives the zero time.
func ScanTime(t *time.Time) sql.Scanner { return timeScanner{t} }

type timeScanner struct{ dest *time.Time }

func (s timeScanner) Scan(value any) error {
	var millis sql.NullInt64
	err := millis.Scan(value)
	if millis.Valid {
		*s.dest = time.UnixMilli(millis.Int64).UTC()
	} else {
		*s.dest = time.Time{}
	}
	return err
}
