package events

import (
	"context"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime"
)

func (h external) HandleReviewReminder(_ context.Context, _ ReviewReminder, d runtime.Delivery) error {
	return h.put(d)
}

func TestACancelNeedsOnlyTheKeyAndLeavesItFree(t *testing.T) {
	ctx := t.Context()
	handled := make(calls, 10)
	reminders := NewRemindersProducer(start(t, NewRemindersConsumer(external{handled})))
	msg := ReviewReminder{OrderID: 7, Email: "a@example.com"}
	ok(t, reminders.SendReviewReminder(ctx, msg, runtime.Delay(72*time.Hour)))

	for _, tc := range []struct {
		order int64
		want  bool
	}{{8, false}, {7, true}, {7, false}} {
		removed, err := reminders.CancelReviewReminder(ctx, ReviewReminder{OrderID: tc.order})
		if err != nil || removed != tc.want {
			t.Errorf("order %d: got %v, %v, want %v", tc.order, removed, err, tc.want)
		}
	}

	ok(t, reminders.SendReviewReminder(ctx, msg))
	expect(t, handled.keys(t, 1), "reminders:7")
}
