// Email shows an external effect: a call whose outcome is unknown is repeated with the same key,
// and the provider's receipt is recorded together with the claim.
package main

//go:generate go tool qgen generate queues.yaml

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	db, err := sqlite.Open(ctx, ":memory:")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if _, err := db.Pool().ExecContext(ctx, `CREATE TABLE sent_emails (user_id TEXT, receipt TEXT)`); err != nil {
		return err
	}

	p := &provider{out: out, receipts: map[string]string{}}
	server := httptest.NewServer(p)
	defer server.Close()

	msg := WelcomeEmail{UserID: "u42", Address: "ada@example.com"}
	if err := NewEmailsProducer(db).SendWelcomeEmail(ctx, msg); err != nil {
		return err
	}

	// Consume until the receipt is recorded.
	consuming, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	emails := NewEmailsConsumer(Emails{ProviderURL: server.URL, OnRecorded: stop})
	if err := runtime.Run(consuming, runtime.Config{Broker: db, Store: db}, emails); err != nil {
		return err
	}

	var receipts []string
	if err := db.Pool().SelectContext(ctx, &receipts, `SELECT receipt FROM sent_emails`); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err = fmt.Fprintf(out, "calls: %d  emails sent: %d  receipts recorded: %v\n", p.calls, len(p.receipts), receipts)
	return err
}
