package shop

import (
	"context"

	"github.com/qgen-go/qgen/runtime"
)

// Emails handles the queue emails. This file is yours: qgen never changes it.
type Emails struct {
	Send func(key, user string) error
}

var _ EmailsHandler = (*Emails)(nil)

// HandleWelcomeEmail returns nil once the effect is done.
func (h Emails) HandleWelcomeEmail(ctx context.Context, msg WelcomeEmail, d runtime.Delivery) error {
	if err := h.Send(d.Key, msg.UserID); err != nil {
		return err
	}
	return d.Commit(ctx, func(tx runtime.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO emails VALUES (?)`, msg.UserID)
		return err
	})
}
