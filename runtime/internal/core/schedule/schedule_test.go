package schedule

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qgen-go/qgen/internal/cron"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/core/outage"
	"github.com/qgen-go/qgen/runtime/internal/core/report"
	"github.com/qgen-go/qgen/runtime/internal/core/supervise"
)

// These tests run in a bubble, whose clock shows the year 2000. The store's clock runs with it, from 2027.

const day = 24 * time.Hour

// A store keeps one cursor in memory. Its fields may be used while the tickers sleep.
type store struct {
	t *testing.T

	mu      sync.Mutex
	offset  time.Duration // of its clock from the bubble's
	cursor  driver.ScheduleCursor
	sent    []string // the ticks, as "01-02 15:04"
	reports []string
	calls   int
	// fault, if set, runs in place of each move, which it can make by calling move.
	fault func(ctx context.Context, move func()) error
}

// inBubble runs a test with a store whose clock starts at 12:00:30 on 1 March 2027.
func inBubble(t *testing.T, test func(*store)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		test(&store{t: t, offset: time.Until(time.Date(2027, time.March, 1, 12, 0, 30, 0, time.UTC))})
	})
}

func (s *store) CheckSchedules() error { return nil }

func (s *store) ScheduleCursor(context.Context, string, string) (driver.ScheduleCursor, time.Time, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls++
	return s.cursor, time.Now().Add(s.offset).UTC().Truncate(time.Millisecond), nil
}

func (s *store) MoveScheduleCursor(
	ctx context.Context, _ driver.Route, _ driver.Queue, from time.Time, to driver.ScheduleCursor,
	batch []driver.Outgoing,
) (moved bool, err error) {
	move := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.calls++
		moved = s.cursor.Position.Equal(from)
		if !moved {
			return
		}
		s.cursor = to
		for _, m := range batch {
			var body struct{ At time.Time }
			err = json.Unmarshal(m.Body, &body)
			s.sent = append(s.sent, body.At.Format("01-02 15:04"))
		}
	}

	s.mu.Lock()
	fault := s.fault
	s.mu.Unlock()
	if fault != nil {
		return false, fault(ctx, move)
	}
	move()
	return moved, err
}

// change edits the store once the tickers are asleep.
func (s *store) change(edit func()) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func (s *store) ticker(expression string) *Ticker {
	parsed, err := cron.Parse(expression, "")
	if err != nil {
		s.t.Fatal(err)
	}
	logger := slog.New(slog.DiscardHandler)
	reporter := &report.Reporter{Logger: logger, Supervisor: supervise.New(s.t.Context())}
	reporter.Hook = func(_ context.Context, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reports = append(s.reports, err.Error())
	}
	return &Ticker{
		Store: s, Next: parsed.Next, Field: "at", Description: parsed.Words(),
		Retrier: &outage.Retrier{Logger: logger, Reporter: reporter}, Reporter: reporter, Logger: logger,
	}
}

// start runs a replica until the returned function is called, or the test ends.
func (s *store) start(expression string) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	ticker := s.ticker(expression)
	running.Go(func() { ticker.Run(ctx) })
	stop = func() {
		synctest.Wait()
		cancel()
		running.Wait()
	}
	s.t.Cleanup(stop)
	return stop
}

// sendDue lets some time pass, and then makes one call as a Worker does.
func (s *store) sendDue(after time.Duration, expression string) {
	s.t.Helper()
	time.Sleep(after)
	if err := s.ticker(expression).SendDue(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
}

// wantSent expects the ticks that were sent since the last call.
func (s *store) wantSent(want string) {
	s.t.Helper()
	var got string
	s.change(func() { got, s.sent = strings.Join(s.sent, ", "), nil })
	if got != want {
		s.t.Fatalf("sent %q, want %q", got, want)
	}
}

// wantReport expects the first report since the last call to contain a text, or none if the text is empty.
func (s *store) wantReport(want string) {
	s.t.Helper()
	var got []string
	s.change(func() { got, s.reports = s.reports, nil })
	if (want == "") != (got == nil) || got != nil && !strings.Contains(got[0], want) {
		s.t.Fatalf("reported %q, want %q", got, want)
	}
}

func TestReplicasSendEachTickOnceAndOnTime(t *testing.T) {
	inBubble(t, func(s *store) {
		for range 3 {
			s.start("0 * * * *")
		}
		time.Sleep(time.Hour - 30*time.Second - time.Millisecond)
		s.wantSent("") // not the tick of 30 seconds before the start, either
		time.Sleep(time.Millisecond)
		s.wantSent("03-01 13:00")
		time.Sleep(2 * time.Hour)
		s.wantSent("03-01 14:00, 03-01 15:00")
		s.wantReport("")
	})
}

func TestBetweenTicksItReadsOnceAMinute(t *testing.T) {
	inBubble(t, func(s *store) {
		s.start("@daily")
		s.change(func() { s.calls = 0 })
		time.Sleep(time.Hour)
		s.change(func() {
			if s.calls != 60 {
				t.Errorf("%d calls in an hour", s.calls)
			}
		})
	})
}

func TestAfterDowntimeOnlyTheLastTickIsSent(t *testing.T) {
	inBubble(t, func(s *store) {
		s.start("*/10 * * * *")()
		time.Sleep(day + 5*time.Minute)
		s.start("*/10 * * * *")
		s.start("*/10 * * * *")
		s.wantSent("03-02 12:00")
		time.Sleep(5 * time.Minute)
		s.wantSent("03-02 12:10")
	})
}

func TestYearsOfDowntimeTakeFewSteps(t *testing.T) {
	inBubble(t, func(s *store) {
		s.sendDue(0, "* * * * *")
		time.Sleep(3653 * day)
		ticker := s.ticker("* * * * *")
		steps, next := 0, ticker.Next
		ticker.Next = func(after time.Time) time.Time {
			steps++
			return next(after)
		}
		if err := ticker.SendDue(s.t.Context()); err != nil || steps > 50 {
			t.Errorf("%d steps, and the error %v", steps, err)
		}
		s.wantSent("03-01 12:00")
	})
}

func TestTheLastTickIsFoundAtAnySpacing(t *testing.T) {
	start := time.UnixMilli(1_800_000_000_000)
	offsets := []int{0, 1, 2, 5, 6, 40, 41, 42, 99}
	next := NextFunc(func(after time.Time) time.Time {
		for _, offset := range offsets {
			if tick := start.Add(time.Duration(offset) * time.Millisecond); tick.After(after) {
				return tick
			}
		}
		return time.Time{}
	})
	want := start
	for end := start; end.Sub(start) < 120*time.Millisecond; end = end.Add(time.Millisecond) {
		if next(want).Equal(end) {
			want = end
		}
		if got := next.lastUntil(start, end); !got.Equal(want) {
			t.Errorf("until %v: got %v, want %v", end.Sub(start), got.Sub(start), want.Sub(start))
		}
	}
}

func TestAnUnevenTriggerMissesNoTick(t *testing.T) {
	inBubble(t, func(s *store) {
		s.sendDue(29*time.Second, "* * * * *") // 12:00:59
		s.sendDue(115*time.Second, "* * * * *")
		s.wantSent("03-01 12:01, 03-01 12:02")
		s.sendDue(126*time.Second, "* * * * *") // 12:05:00
		s.wantSent("03-01 12:05")
	})
}

func TestAChangedExpressionSendsNothingForThePast(t *testing.T) {
	inBubble(t, func(s *store) {
		stop := s.start("0 3 * * *")
		time.Sleep(day)
		stop()
		s.wantSent("03-02 03:00")

		s.start("0 4 * * *")
		s.wantSent("")
		s.change(func() {
			if s.cursor.NextTick.Hour() != 4 || s.cursor.Description != "at 04:00 every day, UTC" {
				t.Errorf("the cursor is %+v", s.cursor)
			}
		})
		time.Sleep(day)
		s.wantSent("03-03 04:00")
	})
}

func TestAChangeDuringDowntimeKeepsTheMissedTick(t *testing.T) {
	inBubble(t, func(s *store) {
		s.sendDue(0, "0 3 * * *")
		s.sendDue(day, "0 3,15 * * *")
		s.wantSent("03-02 03:00")
	})
}

func TestInARollingDeployEachTickOfEitherExpressionIsSentOnce(t *testing.T) {
	inBubble(t, func(s *store) {
		s.start("0,20 * * * *")
		time.Sleep(7 * time.Second)
		s.start("0,1,45 * * * *")
		time.Sleep(2 * time.Hour)
		s.wantSent("03-01 12:01, 03-01 12:20, 03-01 12:45, 03-01 13:00, 03-01 13:01, 03-01 13:20, 03-01 13:45, " +
			"03-01 14:00")
	})
}

// To the ticker, a suspend of its own machine looks the same.
func TestAClockThatJumpsAheadIsNoticedWithinAMinute(t *testing.T) {
	inBubble(t, func(s *store) {
		s.start("0 3 * * *")
		s.change(func() { s.offset += 3 * day })
		time.Sleep(time.Minute)
		s.wantSent("03-04 03:00")
	})
}

func TestAClockThatStepsBackRepeatsNoTick(t *testing.T) {
	inBubble(t, func(s *store) {
		s.start("0 * * * *")
		time.Sleep(time.Hour)
		s.wantSent("03-01 13:00")
		s.change(func() { s.offset -= 2 * time.Minute })
		time.Sleep(10 * time.Minute)
		s.wantReport("")

		s.change(func() { s.offset -= 3 * time.Hour })
		time.Sleep(4 * time.Hour)
		s.wantSent("03-01 14:00")
		s.wantReport("no tick is sent until it passes 2027-03-01T13:00:00Z")
	})
}

func TestItOutlastsAFailingStore(t *testing.T) {
	errDown := driver.Mark(errors.New("planned failure"), driver.ErrUnavailable)
	for name, c := range map[string]struct {
		fault        func(ctx context.Context, move func()) error
		sent, report string
	}{
		"down": {
			func(context.Context, func()) error { return errDown },
			"03-01 14:00", "cannot send the schedule's ticks: planned failure",
		},
		"silent": {
			func(ctx context.Context, _ func()) error { <-ctx.Done(); return ctx.Err() },
			"03-01 14:00", "deadline exceeded",
		},
		"misconfigured": {
			func(context.Context, func()) error { return driver.ErrMisconfigured },
			"03-01 14:00", "the configuration is wrong",
		},
		"answers are lost": {
			func(_ context.Context, move func()) error { move(); return errDown },
			"03-01 13:00, 03-01 14:00", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(s *store) {
				s.start("0 * * * *")
				s.change(func() { s.fault = c.fault })
				time.Sleep(2*time.Hour + 30*time.Minute)
				s.change(func() { s.fault = nil })
				time.Sleep(time.Hour)
				s.wantSent(c.sent + ", 03-01 15:00")
				s.wantReport(c.report)
			})
		})
	}
}

func TestATimetableThatBreaksTheRulesSendsNothing(t *testing.T) {
	for name, next := range map[string]NextFunc{
		"stands still":   func(after time.Time) time.Time { return after },
		"has a fraction": func(after time.Time) time.Time { return after.Add(time.Microsecond) },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(s *store) {
				s.sendDue(0, "@daily")
				time.Sleep(time.Second)
				ticker := s.ticker("@daily")
				ticker.Next = next
				if err := ticker.SendDue(s.t.Context()); !errors.Is(err, driver.ErrMisconfigured) {
					t.Errorf("got %v", err)
				}
				s.wantSent("")
			})
		})
	}
}

// An observer counts the sends that are final.
type observer struct {
	driver.Observer // nil, so that a call of any other method panics
	begun, sent     int
}

func (o *observer) SendInTx(
	ctx context.Context, _ driver.Queue, _ []driver.Outgoing,
) (context.Context, func(error), func()) {
	o.begun++
	return ctx, func(error) {}, func() { o.sent++ }
}

func TestAnObserverCountsOnlyTheSendThatMovesTheCursor(t *testing.T) {
	inBubble(t, func(s *store) {
		s.sendDue(0, "@daily")
		time.Sleep(day)
		counts := new(observer)
		ticker := s.ticker("@daily")
		ticker.Observer = counts
		s.fault = func(context.Context, func()) error {
			s.fault = nil
			return ticker.SendDue(s.t.Context()) // Another replica comes first.
		}
		if err := ticker.SendDue(s.t.Context()); err != nil || counts.begun != 2 || counts.sent != 1 {
			t.Errorf("%+v, and the error %v", counts, err)
		}
		s.wantSent("03-02 00:00")
	})
}
