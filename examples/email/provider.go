package main

import (
	"fmt"
	"io"
	"net/http"
	"sync"
)

// A provider stands in for an email service that honours idempotency keys. It drops the
// connection after its first email, so the caller cannot know that the email went out.
type provider struct {
	out io.Writer

	mu       sync.Mutex
	calls    int
	receipts map[string]string // the receipt of each email that was sent, by its idempotency key
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.calls++
	key := r.Header.Get("Idempotency-Key")
	if p.receipts[key] != "" {
		_, _ = fmt.Fprintf(p.out, "provider: knows the key %s, and sends nothing\n", key)
	} else {
		p.receipts[key] = fmt.Sprint("email-", len(p.receipts)+1)
		_, _ = fmt.Fprintf(p.out, "provider: sends an email for the key %s\n", key)
	}

	if p.calls == 1 {
		_, _ = fmt.Fprintln(p.out, "provider: drops the connection")
		panic(http.ErrAbortHandler)
	}
	_, _ = io.WriteString(w, p.receipts[key])
}
