package cron

import "time"

// In this file a local time, which is what a clock on the wall shows, is held in a time.Time whose zone is UTC.

// Next returns the first tick that is later than after, in UTC.
//
// A local time fires at the first moment at which the zone's clocks show it or a later time. So one that is
// repeated fires the first time, and those that are skipped make one tick at the moment of the change.
func (s *Schedule) Next(after time.Time) time.Time {
	_, offset := after.In(s.zone).Zone()
	local := after.UTC().Add(time.Duration(offset) * time.Second)
	for {
		local = s.nextLocal(local)
		if tick := s.firstMoment(local); tick.After(after) {
			return tick
		}
	}
}

// longestGapDays is the most days between two that match: from 29 February 2096 to that of 2104.
const longestGapDays = 8 * 366

// nextLocal returns the first local time after the given one that matches, or zero if none ever does.
func (s *Schedule) nextLocal(after time.Time) time.Time {
	day := after.Truncate(24 * time.Hour)
	from := after.Hour()*60 + after.Minute() + 1
	for range longestGapDays + 1 {
		if s.matchesDay(day) {
			if minute, ok := s.firstMinuteOfDay(from); ok {
				return day.Add(time.Duration(minute) * time.Minute)
			}
		}
		day, from = day.Add(24*time.Hour), 0
	}
	return time.Time{}
}

func (s *Schedule) matchesDay(day time.Time) bool {
	return s.months.has(int(day.Month())) && (s.monthDays.has(day.Day()) || s.weekdays.has(int(day.Weekday())))
}

// firstMinuteOfDay returns the first minute that matches and is at least from. Both count from midnight.
func (s *Schedule) firstMinuteOfDay(from int) (int, bool) {
	for minute := from; minute < 24*60; minute++ {
		if s.hours.has(minute/60) && s.minutes.has(minute%60) {
			return minute, true
		}
	}
	return 0, false
}

// firstMoment returns the first moment at which the zone's clocks show local or a later time. It goes through
// the periods in which the zone has one offset, from a day before, as no offset is that large.
func (s *Schedule) firstMoment(local time.Time) time.Time {
	start := local.Add(-24 * time.Hour)
	for {
		_, offset := start.In(s.zone).Zone()
		moment := local.Add(-time.Duration(offset) * time.Second)
		if moment.Before(start) {
			return start.UTC() // The clocks have skipped it.
		}

		_, end := start.In(s.zone).ZoneBounds()
		if !end.IsZero() && !end.After(start) {
			// On the last day of a leap year, ZoneBounds can return the start of that day.
			end = end.Add(24 * time.Hour)
		}
		if end.IsZero() || moment.Before(end) {
			return moment
		}
		start = end
	}
}
