package shop

import (
	"sync"
	"testing"

	"github.com/qgen-go/qgen/runtime/queuetest"
)

// TestEmailsWelcomeEmail crashes HandleWelcomeEmail at each point of a delivery.
// It fails if the effect is ever lost or doubled. This file is yours: qgen never changes it.
func TestEmailsWelcomeEmail(t *testing.T) {
	queuetest.Crash(t, func(t *testing.T) (*queuetest.Queues, func() int) {
		q := queuetest.New(t)
		q.DB.MustExec(`CREATE TABLE emails (user_id)`)
		var sent sync.Map
		send := func(key, user string) error {
			sent.Store(key, user)
			return nil
		}
		q.Consume(NewEmailsConsumer(Emails{Send: send}))

		body := `{"messageId":"123e4567-e89b-12d3-a456-426614174000","userId":"example","newsletter":true,"avatar":"eHh4"}`
		if err := NewEmailsProducer(q).SendRaw(t.Context(), []byte(body)); err != nil {
			t.Fatal(err)
		}
		return q, func() int {
			n := q.Count(`SELECT COUNT(*) FROM emails`)
			for range sent.Range {
				n++
			}
			return n
		}
	})
}
