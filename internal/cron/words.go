package cron

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Words says the schedule in English, such as "at 03:00 every day, Europe/Oslo time". Expressions that have the
// same values in their fields get the same words.
func (s *Schedule) Words() string {
	words := s.timeWords()
	if days := s.dayWords(); days != everyDay || s.hours != hourField.all {
		words += " " + days
	}
	if s.zone == time.UTC {
		return words + ", UTC"
	}
	return words + ", " + s.zone.String() + " time"
}

const (
	everyDay = "every day"
	// mostListedTimes is the number of times of day up to which a list is easier to read than a rule.
	mostListedTimes = 4
)

// timeWords says at which times of a day the schedule fires.
func (s *Schedule) timeWords() string {
	minutes, hours := s.minutes.values(), s.hours.values()
	firstMinute, lastMinute := minutes[0], minutes[len(minutes)-1]
	fromTo := func(hours run) string {
		return "from " + clock(hours.first, firstMinute) + " to " + clock(hours.last, lastMinute)
	}
	// A step such as */7 starts again each hour, so it is no interval.
	hasInterval := s.minutes.step()*len(minutes) == 60
	allHours := s.hours == hourField.all
	isFew := len(hours)*len(minutes) <= mostListedTimes

	switch {
	case allHours && len(minutes) == 1 && firstMinute == 0:
		return "at the start of every hour"
	case allHours && hasInterval && firstMinute == 0:
		return every(s.minutes.step(), "minute")
	case allHours:
		return "at " + numbered("minute", s.minutes) + " of every hour"
	case !isFew && len(minutes) == 1 && s.hours.step() > 0:
		return every(s.hours.step(), "hour") + " " + fromTo(run{hours[0], hours[len(hours)-1]})
	case isFew || len(minutes) == 1:
		var times []string
		for _, hour := range hours {
			for _, minute := range minutes {
				times = append(times, clock(hour, minute))
			}
		}
		return "at " + join(times)
	case hasInterval:
		var periods []string
		for _, hours := range s.hours.runs() {
			periods = append(periods, fromTo(hours))
		}
		return every(s.minutes.step(), "minute") + " " + join(periods)
	}
	return "at " + numbered("minute", s.minutes) + " of " + numbered("hour", s.hours)
}

// dayWords says on which days the schedule fires.
func (s *Schedule) dayWords() string {
	ofMonths, inMonths := " of every month", ""
	if s.months != monthField.all {
		months := list(s.months, func(month int) string { return time.Month(month).String() })
		ofMonths, inMonths = " of "+months, " in "+months
	}
	if s.monthDays == monthDayField.all {
		return everyDay + inMonths
	}

	var days []string
	if s.monthDays != 0 {
		days = append(days, "on the "+list(s.monthDays, ordinal)+ofMonths)
	}
	if s.weekdays != 0 {
		// Count Sunday as 7, so that a weekend reads "Saturday and Sunday".
		fromMonday := (s.weekdays | s.weekdays<<7) & span(1, 7)
		names := list(fromMonday, func(day int) string { return time.Weekday(day % 7).String() })
		days = append(days, "every "+names+inMonths)
	}
	return strings.Join(days, " and also ")
}

func clock(hour, minute int) string { return fmt.Sprintf("%02d:%02d", hour, minute) }

func every(count int, unit string) string {
	if count == 1 {
		return "every " + unit
	}
	return fmt.Sprintf("every %d %ss", count, unit)
}

// numbered returns a text such as "minute 5" or "hours 9 to 17".
func numbered(unit string, values set) string {
	if len(values.values()) > 1 {
		unit += "s"
	}
	return unit + " " + list(values, strconv.Itoa)
}

func ordinal(day int) string {
	switch day {
	case 1, 21, 31:
		return strconv.Itoa(day) + "st"
	case 2, 22:
		return strconv.Itoa(day) + "nd"
	case 3, 23:
		return strconv.Itoa(day) + "rd"
	}
	return strconv.Itoa(day) + "th"
}

// list names the values, and shortens three or more in a row to the first and the last.
func list(values set, name func(int) string) string {
	var items []string
	for _, r := range values.runs() {
		switch r.last - r.first {
		case 0:
			items = append(items, name(r.first))
		case 1:
			items = append(items, name(r.first), name(r.last))
		default:
			items = append(items, name(r.first)+" to "+name(r.last))
		}
	}
	return join(items)
}

// join returns a text such as "a, b and c".
func join(items []string) string {
	last := len(items) - 1
	if last == 0 {
		return items[0]
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}
