package runtime

import (
	"errors"
	"fmt"
	"time"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/schedule"
)

// A Schedule says when a queue gets a message without a sender. Generated code uses the one in package
// runtime/cron, which is apart so that only a program with a schedule holds a cron parser and time zones.
type Schedule interface {
	// Timetable returns the schedule's ticks. If it returns an error, the consumer does not start.
	Timetable() (Timetable, error)
}

// A Timetable is a [Schedule] that has been checked.
type Timetable struct {
	// Next returns the first tick that is later than the given time, or zero if there is none. Ticks are whole
	// milliseconds, and must be the same in every process.
	Next func(after time.Time) time.Time
	// Field is the name, in JSON, of the message's field that holds the tick.
	Field string
	// Description says the schedule in words, for logs and for the status.
	Description string
}

const maxDescriptionBytes = 2000

// checkSchedule returns why the queue's schedule cannot be kept, as the end of a sentence, or nil.
func (c Consumer) checkSchedule(store driver.Store) error {
	if c.timetable == nil {
		return nil
	}
	if c.queue.Order != nil {
		return errors.New("which cannot be kept together with order_by; put the schedule on a queue of its own")
	}
	if c.queue.KeyedByID {
		return errors.New("so its key must be the tick, and it is $id; key the message by the schedule's field")
	}
	if err := c.checkTimetable(); err != nil {
		return err
	}

	keeper, ok := store.(driver.ScheduleKeeper)
	if !ok {
		return fmt.Errorf("and the store, a %T, does not implement driver.ScheduleKeeper; "+
			"upgrade its adapter, or use one of qgen's SQL stores", store)
	}
	if err := keeper.CheckSchedules(); err != nil {
		return fmt.Errorf("and the store cannot keep its cursor: %w", err)
	}
	return nil
}

// checkTimetable is the part of checkSchedule that looks at the schedule itself.
func (c Consumer) checkTimetable() error {
	timetable, err := c.timetable()
	switch {
	case err != nil:
		return fmt.Errorf("which is not valid: %w", err)
	case timetable.Next == nil:
		return errors.New("whose Timetable has no Next")
	case len(timetable.Description) > maxDescriptionBytes || !isText(timetable.Description):
		return fmt.Errorf("whose Description must be text of at most %d bytes", maxDescriptionBytes)
	}

	// Each tick would become a dead letter if the consumer could not read it.
	body := schedule.Body(timetable.Field, time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))
	if _, err := c.decode(body, ""); err != nil {
		return fmt.Errorf("and a tick such as %s is no valid message for it: %w", body, err)
	}
	return nil
}
