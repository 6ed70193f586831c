package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/qgen-go/qgen/runtime"
)

// Emails handles the queue emails.
type Emails struct {
	ProviderURL string
	OnRecorded  func() // is called once a receipt is committed, so that the example can stop
}

// HandleWelcomeEmail calls the provider with the key, and then records its receipt.
func (h Emails) HandleWelcomeEmail(ctx context.Context, msg WelcomeEmail, d runtime.Delivery) error {
	receipt, err := h.send(ctx, d.Key, msg.Address)
	if err != nil {
		return err // The email may have gone out. The retry has the same key, so it will not go twice.
	}

	err = d.Commit(ctx, func(tx runtime.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO sent_emails (user_id, receipt) VALUES (?, ?)`, msg.UserID, receipt)
		return err
	})
	if err != nil {
		return err
	}
	h.OnRecorded()
	return nil
}

// send asks the provider to send an email, and returns its receipt.
func (h Emails) send(ctx context.Context, key, address string) (receipt string, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.ProviderURL, strings.NewReader(address))
	if err != nil {
		return "", err
	}
	req.Header.Set("Idempotency-Key", key)

	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()

	switch resp.StatusCode {
	case http.StatusOK:
		body, err := io.ReadAll(resp.Body)
		return string(body), err
	case http.StatusUnprocessableEntity:
		return "", runtime.Permanent(fmt.Errorf("the provider refused the address: %s", resp.Status))
	}
	return "", fmt.Errorf("the provider answered %s", resp.Status)
}
