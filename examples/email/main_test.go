package main

import (
	"strings"
	"testing"
)

func TestOneEmailForTwoCalls(t *testing.T) {
	const want = `provider: sends an email for the key emails:u42
provider: drops the connection
provider: knows the key emails:u42, and sends nothing
calls: 2  emails sent: 1  receipts recorded: [email-1]
`
	var got strings.Builder
	if err := run(t.Context(), &got); err != nil || got.String() != want {
		t.Errorf("error %v, and output:\n%s", err, &got)
	}
}
