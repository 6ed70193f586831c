package admin

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/qgen-go/qgen/runtime/driver"
)

// A Claim is what the store knows of a key.
type Claim struct {
	Scope, Key string
	State      driver.State
	Since      time.Time     // when the claim got that state
	Lease      time.Duration // what is left of a Running claim's lease; zero or less once it has expired
	Queue      string
	MessageID  string // empty for a claim that was imported
}

// Claim returns the claim on a key. Its State is Unclaimed if there is none.
func (c *Client) Claim(ctx context.Context, scope, key string) (Claim, error) {
	details, err := c.tables.Claims.Details(ctx, scope, key)
	return Claim{
		Scope:     scope,
		Key:       key,
		State:     details.State,
		Since:     details.Since,
		Lease:     details.Lease,
		Queue:     details.Queue,
		MessageID: details.MessageID,
	}, err
}

// Scopes returns the scopes that have claims.
func (c *Client) Scopes(ctx context.Context) ([]string, error) { return c.tables.Claims.Scopes(ctx) }

// Import marks keys of a queue as done, so that their handler never runs, and returns how many of
// them had no claim. It leaves existing claims as they are, so after an error it can be repeated.
//
// The keys must be exactly those that the runtime makes, as a producer's …Key method returns them.
// An imported claim has no must_match values, and keep_claims counts its age from now.
func (c *Client) Import(ctx context.Context, scope, queue string, keys []string) (added int, _ error) {
	for i, key := range keys {
		if !isValidKey(key) {
			return 0, fmt.Errorf("admin: keys[%d] is %.40q, and a key is text of 1 to 200 bytes", i, key)
		}
	}
	return c.tables.Claims.Import(ctx, scope, queue, keys)
}

func isValidKey(key string) bool {
	return key != "" && len(key) <= 200 && utf8.ValidString(key) && !strings.ContainsFunc(key, unicode.IsControl)
}
