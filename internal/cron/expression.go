package cron

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	gocron "github.com/netresearch/go-cron"
)

// A field is one of the five parts of an expression.
type field struct {
	name   string
	values string // for errors
	all    set
	option gocron.ParseOption
	bits   func(*gocron.SpecSchedule) uint64
}

var (
	minuteField = field{"minute", "0 to 59", span(0, 59), gocron.Minute,
		func(s *gocron.SpecSchedule) uint64 { return s.Minute }}
	hourField = field{"hour", "0 to 23", span(0, 23), gocron.Hour,
		func(s *gocron.SpecSchedule) uint64 { return s.Hour }}
	monthDayField = field{"day of the month", "1 to 31", span(1, 31), gocron.Dom,
		func(s *gocron.SpecSchedule) uint64 { return s.Dom }}
	monthField = field{"month", "1 to 12, or jan to dec", span(1, 12), gocron.Month,
		func(s *gocron.SpecSchedule) uint64 { return s.Month }}
	weekdayField = field{"day of the week", "0 to 7, where both are Sunday, or sun to sat", span(0, 6), gocron.Dow,
		func(s *gocron.SpecSchedule) uint64 { return s.Dow }}
)

var shorthands = map[string]string{
	"@hourly":   "0 * * * *",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@weekly":   "0 0 * * 0",
	"@monthly":  "0 0 1 * *",
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
}

// parseExpression returns a schedule that has no zone yet.
func parseExpression(expression string) (*Schedule, error) {
	texts, err := splitFields(expression)
	if err != nil {
		return nil, err
	}
	s := new(Schedule)
	sets := []*set{&s.minutes, &s.hours, &s.monthDays, &s.months, &s.weekdays}
	for i, f := range []field{minuteField, hourField, monthDayField, monthField, weekdayField} {
		*sets[i], err = f.parse(texts[i])
		if err != nil {
			return nil, err
		}
	}

	monthDays, weekdays := texts[2], texts[4]
	switch {
	case isWildcard(weekdays):
		s.weekdays = 0
	case isWildcard(monthDays):
		s.monthDays = 0
	case strings.ContainsAny(monthDays+weekdays, "*?"):
		return nil, errors.New("it restricts both the day of the month and the day of the week, one of them with *, " +
			"and programs differ on whether a day must then match both; " +
			"for days that match either, write a range in place of *, as in 1-31/2")
	}
	if s.weekdays == weekdayField.all || s.monthDays == monthDayField.all {
		s.monthDays, s.weekdays = monthDayField.all, 0
	}
	return s, nil
}

func isWildcard(text string) bool {
	text = strings.TrimSuffix(text, "/1")
	return text == "*" || text == "?"
}

// splitFields returns the five fields of an expression.
func splitFields(expression string) ([]string, error) {
	const layout = `write five: minute, hour, day of the month, month and day of the week, as in "0 3 * * *"`
	texts := strings.Fields(expression)
	if len(texts) == 0 {
		return nil, errors.New("it has no fields; " + layout)
	}

	first := strings.ToLower(texts[0])
	switch {
	case strings.HasPrefix(first, "tz=") || strings.HasPrefix(first, "cron_tz="):
		return nil, errors.New("it starts with a time zone; put that in time_zone")
	case first == "@every":
		return nil, errors.New("@every counts from the start of a process, so replicas would not agree on its ticks; " +
			`name the times, as in "*/5 * * * *"`)
	case first == "@reboot":
		return nil, errors.New("@reboot names no time; send a message when the program starts")
	case shorthands[first] != "" && len(texts) == 1:
		return strings.Fields(shorthands[first]), nil
	case strings.HasPrefix(first, "@"):
		return nil, errors.New("a name must stand alone, and be @hourly, @daily, @midnight, @weekly, @monthly, " +
			"@yearly or @annually")
	case len(texts) == 1:
		return nil, errors.New("it has one field; " + layout)
	case len(texts) < 5:
		return nil, fmt.Errorf("it has %d fields; %s", len(texts), layout)
	case len(texts) > 5:
		return nil, fmt.Errorf("it has %d fields, and a schedule has neither seconds nor years; %s", len(texts), layout)
	}
	return texts, nil
}

// parse returns the values of a field, which is a list of items.
func (f field) parse(text string) (set, error) {
	var values set
	for item := range strings.SplitSeq(text, ",") {
		itemValues, err := f.parseItem(item)
		if err != nil {
			return 0, fmt.Errorf("the %s has %q, %w", f.name, item, err)
		}
		values |= itemValues
	}
	return values, nil
}

// itemPattern matches a wildcard, a value or a range, with or without a step. The library accepts more, and
// gives some of that a meaning that nobody intends: it reads "*-5" as "*".
var itemPattern = regexp.MustCompile(`^(?:[*?]|([0-9A-Za-z]+)(?:-([0-9A-Za-z]+))?)(?:/([0-9]+))?$`)

// extensionPattern matches what other programs have for the last day, the nearest weekday, the nth weekday
// and a hashed value.
var extensionPattern = regexp.MustCompile(`(?i)^([0-9]*L|[0-9]+W|LW|H)\b|#`)

// parseItem returns the values of one item. Its error is the end of a sentence.
func (f field) parseItem(item string) (set, error) {
	if extensionPattern.MatchString(item) {
		return 0, errors.New("and L, W, # and H are not supported; fire on more days, and let the handler choose")
	}
	parts := itemPattern.FindStringSubmatch(item)
	if parts == nil {
		return 0, errors.New("which is not *, a value, a range such as 1-5, or a step such as */5")
	}
	first, last, step := parts[1], parts[2], parts[3]

	// Check each end of a range by itself, as the library does not check one that wraps around.
	var ends []int
	for _, text := range []string{first, last} {
		if text == "" {
			continue
		}
		value, ok := f.parseValue(text)
		if !ok {
			return 0, fmt.Errorf("and its values are %s", f.values)
		}
		ends = append(ends, value)
	}
	if len(ends) == 2 && ends[0] > ends[1] && step != "" {
		return 0, errors.New("and a range that wraps around cannot have a step; list the values")
	}

	values, ok := f.callLibrary(item)
	if !ok {
		return 0, errors.New("and a step must be at least 1, and fit in its range")
	}
	return values, nil
}

// parseValue returns the number of a single value. Sunday is 7 if it is written so.
func (f field) parseValue(text string) (int, bool) {
	values, ok := f.callLibrary(text)
	if !ok {
		return 0, false
	}
	if number, err := strconv.Atoi(text); err == nil {
		return number, true
	}
	return values.values()[0], true
}

func (f field) callLibrary(item string) (set, bool) {
	parsed, err := gocron.MustNewParser(f.option).Parse(item)
	spec, ok := parsed.(*gocron.SpecSchedule)
	if err != nil || !ok {
		return 0, false
	}
	values := set(f.bits(spec)) & f.all
	return values, values != 0
}
