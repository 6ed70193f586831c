package cron

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestWords(t *testing.T) {
	for expression, want := range map[string]string{
		"* * * * *":         "every minute",
		"*/5 * * * *":       "every 5 minutes",
		"*/25 * * * *":      "at minutes 0, 25 and 50 of every hour",
		"5/30 * * * *":      "at minutes 5 and 35 of every hour",
		"15 * * * *":        "at minute 15 of every hour",
		"@hourly":           "at the start of every hour",
		"@daily":            "at 00:00 every day",
		"@weekly":           "at 00:00 every Sunday",
		"@monthly":          "at 00:00 on the 1st of every month",
		"@yearly":           "at 00:00 on the 1st of January",
		"30 6,18 * * *":     "at 06:30 and 18:30 every day",
		"0 */2 * * *":       "every 2 hours from 00:00 to 22:00 every day",
		"0 22-2 * * *":      "at 00:00, 01:00, 02:00, 22:00 and 23:00 every day",
		"*/15 9-17 * * 1-5": "every 15 minutes from 09:00 to 17:45 every Monday to Friday",
		"* 3,5 * * *":       "every minute from 03:00 to 03:59 and from 05:00 to 05:59 every day",
		"1-5 9-17 * * *":    "at minutes 1 to 5 of hours 9 to 17 every day",
		"0 9 * * 6,7":       "at 09:00 every Saturday and Sunday",
		"0 9 * * FRI-sun":   "at 09:00 every Friday to Sunday",
		"0 9 ? * 1-7":       "at 09:00 every day",
		"0 9 * jun-aug *":   "at 09:00 every day in June to August",
		"0 9 13 * fri":      "at 09:00 on the 13th of every month and also every Friday",
		"0 9 1-7,22 5 mon":  "at 09:00 on the 1st to 7th and 22nd of May and also every Monday in May",
		"0 9 1-31 * mon":    "at 09:00 every day",
		"0 9 */1 * mon":     "at 09:00 every Monday",
	} {
		if got := mustParse(t, expression, "").Words(); got != want+", UTC" {
			t.Errorf("%s: got %q, want %q", expression, got, want+", UTC")
		}
	}
	if got := mustParse(t, "0 3 * * *", "Europe/Oslo").Words(); got != "at 03:00 every day, Europe/Oslo time" {
		t.Errorf("with a zone: got %q", got)
	}
}

func TestTheExamplesInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../docs/schedules.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile("(?m)^\\| `([^`]+)` \\| ((?:at|every) .*) \\|$").FindAllStringSubmatch(string(page), -1)
	if len(rows) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, row := range rows {
		if got := mustParse(t, row[1], "").Words(); got != row[2]+", UTC" {
			t.Errorf("%s: got %q, and the page says %q", row[1], got, row[2])
		}
	}
}

func TestWordsMeanTheirExpression(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomField := func(first, last int) string {
		value := func() int { return first + random.IntN(last-first+1) }
		var items []string
		for range 1 + random.IntN(3)*random.IntN(3) {
			forms := []string{
				fmt.Sprint(value()), fmt.Sprint(value(), "-", value()), fmt.Sprint(value(), "/", 1+random.IntN(30)),
				fmt.Sprint("*/", 1+random.IntN(6)),
			}
			items = append(items, forms[random.IntN(len(forms))])
		}
		return []string{"*", strings.Join(items, ","), items[0]}[random.IntN(3)]
	}

	accepted := 0
	for range 2000 {
		fields := []string{
			randomField(0, 59), randomField(0, 23), randomField(1, 31), randomField(1, 12), randomField(0, 7),
		}
		if s, err := Parse(strings.Join(fields, " "), ""); err == nil {
			wantWordsToMean(t, s)
			accepted++
		}
	}
	if accepted < 500 {
		t.Errorf("only %d expressions were accepted", accepted)
	}
}

// wantWordsToMean reads a schedule's words as a person would, and compares what they say with the schedule.
func wantWordsToMean(t *testing.T, s *Schedule) {
	t.Helper()
	words := s.Words()
	parts := regexp.MustCompile(`^(.*?)( on the .*| every (?:day|[A-Z]).*)?, [^,]+$`).FindStringSubmatch(words)

	var times []int
	for minute := range 24 * 60 {
		if s.hours.has(minute/60) && s.minutes.has(minute%60) {
			times = append(times, minute)
		}
	}
	if got := readTimes(parts[1]); !slices.Equal(got, times) {
		t.Errorf("%q means the minutes %v of a day, want %v", words, got, times)
	}

	var days [13]struct{ ofMonth, ofWeek set } // by month
	for phrase := range strings.SplitSeq(strings.TrimSpace(parts[2]), " and also ") {
		which, months, _ := strings.Cut(strings.Replace(phrase, " in ", " of ", 1), " of ")
		for _, month := range readList(strings.TrimPrefix(months, "every month"), monthField.all).values() {
			if list, ok := strings.CutPrefix(which, "on the "); ok {
				days[month].ofMonth |= readList(list, 0)
			} else if which == "" || which == "every day" {
				days[month].ofMonth = monthDayField.all
			} else {
				weekdays := readList(strings.TrimPrefix(which, "every "), 0)
				days[month].ofWeek |= (weekdays | weekdays>>7) & weekdayField.all
			}
		}
	}
	for month := 1; month <= 12; month++ {
		isRight := days[month].ofMonth == s.monthDays && days[month].ofWeek == s.weekdays
		if !s.months.has(month) {
			isRight = days[month].ofMonth|days[month].ofWeek == 0
		}
		if !isRight {
			t.Errorf("%q means other days of %v than %+v", words, time.Month(month), *s)
		}
	}
}

var (
	intervalWords = regexp.MustCompile(`^every (\d*) ?(minute|hour)s?(.*)`)
	minuteWords   = regexp.MustCompile(`^at minutes? (.*) of (?:every hour|hours? (.*))`)
	clockWords    = regexp.MustCompile(`(\d\d):(\d\d)`)
	listSeparator = regexp.MustCompile(`, | and `)
)

// readTimes returns the minutes of a day that the words name.
func readTimes(words string) (times []int) {
	words = strings.Replace(words, "the start", "minute 0", 1)
	if parts := minuteWords.FindStringSubmatch(words); parts != nil {
		for _, hour := range readList(parts[2], hourField.all).values() {
			for _, minute := range readList(parts[1], 0).values() {
				times = append(times, hour*60+minute)
			}
		}
		return times
	}

	var clocks []int
	for _, parts := range clockWords.FindAllStringSubmatch(words, -1) {
		clocks = append(clocks, readValue(parts[1])*60+readValue(parts[2]))
	}
	parts := intervalWords.FindStringSubmatch(words)
	if parts == nil {
		return clocks
	}
	step := max(readValue(parts[1]), 1)
	if parts[2] == "hour" {
		step *= 60
	}
	if clocks == nil {
		clocks = []int{0, 24*60 - 1}
	}
	for period := range slices.Chunk(clocks, 2) {
		for minute := period[0]; minute <= period[1]; minute += step {
			times = append(times, minute)
		}
	}
	return times
}

func readList(words string, ifEmpty set) (values set) {
	if words == "" {
		return ifEmpty
	}
	for _, item := range listSeparator.Split(words, -1) {
		ends := strings.Split(item, " to ")
		values |= span(readValue(ends[0]), readValue(ends[len(ends)-1]))
	}
	return values
}

// readValue returns the number in a word, or that of a month, or that of a weekday from Monday to Sunday.
func readValue(word string) int {
	for n := 1; n <= 12; n++ {
		if word == time.Month(n).String() || word == time.Weekday(n%7).String() {
			return n
		}
	}
	n, _ := strconv.Atoi(strings.TrimRight(word, "stndrh"))
	return n
}
