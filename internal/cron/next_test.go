package cron

import (
	"testing"
	"time"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse("2006-01-02 15:04Z07:00", text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.UTC()
}

func TestNext(t *testing.T) {
	for _, c := range []struct {
		name, expression, zone string
		times                  []string // the start, and then each tick
	}{
		{"a skipped time fires at the change", "30 2 * * *", "Europe/Oslo",
			[]string{"2027-03-27 02:30+01:00", "2027-03-28 03:00+02:00", "2027-03-29 02:30+02:00"}},
		{"skipped times make one tick with that of the change", "0,30 2,3 * * *", "Europe/Oslo",
			[]string{"2027-03-28 01:00+01:00", "2027-03-28 03:00+02:00", "2027-03-28 03:30+02:00"}},
		{"a repeated time fires the first time", "30 2 * * *", "Europe/Oslo",
			[]string{"2027-10-30 02:30+02:00", "2027-10-31 02:30+02:00", "2027-11-01 02:30+01:00"}},
		{"a start in the repeated hour does not fire it again", "30 2 * * *", "Europe/Oslo",
			[]string{"2027-10-31 02:10+01:00", "2027-11-01 02:30+01:00"}},
		{"a skipped day fires at the change", "0 12 30 12 *", "Pacific/Apia",
			[]string{"2011-06-01 00:00Z", "2011-12-31 00:00+14:00", "2012-12-30 12:00+14:00"}},
		{"29 February, also over eight years", "0 0 29 2 *", "",
			[]string{"2092-02-29 00:00Z", "2096-02-29 00:00Z", "2104-02-29 00:00Z"}},
		{"30 February, or any Monday of that month", "0 0 30 2 mon", "",
			[]string{"2027-02-20 00:00Z", "2027-02-22 00:00Z", "2028-02-07 00:00Z"}},
		{"either kind of day", "0 0 13 * 5", "",
			[]string{"2027-01-07 00:00Z", "2027-01-08 00:00Z", "2027-01-13 00:00Z", "2027-01-15 00:00Z"}},
		{"7 is Sunday", "0 0 * * 7", "", []string{"2027-01-01 00:00Z", "2027-01-03 00:00Z", "2027-01-10 00:00Z"}},
		{"a step starts again each hour", "*/25 * * * *", "",
			[]string{"2027-01-01 00:30Z", "2027-01-01 00:50Z", "2027-01-01 01:00Z"}},
	} {
		s := mustParse(t, c.expression, c.zone)
		for i, want := range c.times[1:] {
			if got := s.Next(at(t, c.times[i])); got != at(t, want) {
				t.Errorf("%s: after %s, got %v, want %s", c.name, c.times[i], got.In(s.zone), want)
			}
		}
	}
}

// ticksByMinute is the oracle. It watches a clock in the zone each minute, and fires if the clock has reached a
// local time that matches and that it had not reached before.
func ticksByMinute(zone *time.Location, matches func(time.Time) bool, start, end time.Time) (ticks []time.Time) {
	shown := func(moment time.Time) time.Time {
		c := moment.In(zone)
		return time.Date(c.Year(), c.Month(), c.Day(), c.Hour(), c.Minute(), 0, 0, time.UTC)
	}
	reached := shown(start)
	for moment := start; moment.Before(end); moment = moment.Add(time.Minute) {
		fires := false
		for reached.Before(shown(moment)) {
			reached = reached.Add(time.Minute)
			fires = fires || matches(reached)
		}
		if fires {
			ticks = append(ticks, moment)
		}
	}
	return ticks
}

func TestNextAgreesWithAClockThatIsWatched(t *testing.T) {
	daily := func(hour, minute int) func(time.Time) bool {
		return func(c time.Time) bool { return c.Hour() == hour && c.Minute() == minute }
	}
	expressions := map[string]func(time.Time) bool{
		"* * * * *":     func(time.Time) bool { return true },
		"10/20 * * * *": func(c time.Time) bool { return c.Minute()%20 == 10 },
		"@daily":        daily(0, 0),
		"30 0 * * *":    daily(0, 30),
		"45 1 * * *":    daily(1, 45),
		"0 2 * * *":     daily(2, 0),
		"15 2 * * *":    daily(2, 15),
		"0 3 * * *":     daily(3, 0),
		"59 23 * * *":   daily(23, 59),
		"5 23-2 30 * 7": func(c time.Time) bool {
			return c.Minute() == 5 && (c.Hour() == 23 || c.Hour() <= 2) && (c.Day() == 30 || c.Weekday() == time.Sunday)
		},
	}

	// These are all in the past, as the rules for the future can change.
	for zone, days := range map[string][]string{
		"Europe/Oslo":         {"2024-03-31", "2024-10-27"},
		"America/New_York":    {"2024-03-10", "2024-11-03"},
		"Europe/Dublin":       {"2024-03-31", "2024-10-27"}, // its winter time is the exception
		"Australia/Lord_Howe": {"2024-10-06", "2024-04-07"}, // by half an hour
		"Antarctica/Troll":    {"2024-03-31", "2024-10-27"}, // by two hours
		"Pacific/Chatham":     {"2024-09-29", "2024-04-07"}, // at 02:45
		"America/Sao_Paulo":   {"2018-11-04", "2019-02-17"}, // at midnight, and back into the day before
		"America/Havana":      {"2024-03-10", "2024-11-03"}, // midnight is repeated
		"Pacific/Apia":        {"2011-12-30"},               // a whole day is skipped
		"Pacific/Kwajalein":   {"1969-09-30"},               // 23 hours are repeated
	} {
		for _, day := range days {
			middle := at(t, day+" 00:00Z")
			start, end := middle.Add(-36*time.Hour), middle.Add(48*time.Hour)
			for expression, matches := range expressions {
				s := mustParse(t, expression, zone)
				if _, change := start.In(s.zone).ZoneBounds(); change.IsZero() || change.After(end) {
					t.Fatalf("the clocks of %s do not change near %s", zone, day)
				}
				wantTicks(t, s, start, ticksByMinute(s.zone, matches, start, end))
			}
		}
	}
}

// wantTicks checks Next from each tick, and from moments in between.
func wantTicks(t *testing.T, s *Schedule, start time.Time, ticks []time.Time) {
	t.Helper()
	after := start
	for _, want := range ticks {
		for ; after.Before(want); after = after.Add(17*time.Minute + time.Millisecond) {
			if got := s.Next(after); !got.Equal(want) {
				t.Fatalf("%s: after %v, got %v, want %v", s.Words(), after.In(s.zone), got.In(s.zone), want.In(s.zone))
			}
		}
		after = want
	}
}

// Past the last change that a zone's data lists, package time works from a rule, and its periods then end with
// each year, or a day early in a leap year.
func TestNextAtTheEndOfALeapYear(t *testing.T) {
	for _, zone := range []string{"Europe/Oslo", "Australia/Sydney", "America/Los_Angeles"} {
		s := mustParse(t, "0 * * * *", zone)
		start := at(t, "2040-12-29 00:00Z")
		ticks := ticksByMinute(s.zone, func(c time.Time) bool { return c.Minute() == 0 }, start, start.AddDate(0, 0, 6))
		wantTicks(t, s, start, ticks)
	}
}
