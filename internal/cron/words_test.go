package cron

import "testing"

func mustParse(t testing.TB, expression, zone string) *Schedule {
	t.Helper()
	s, err := Parse(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestWords(t *testing.T) {
	for expression, want := range map[string]string{
		"* * * * *":          "every minute",
		"*/5 * * * *":        "every 5 minutes",
		"*/25 * * * *":       "at minutes 0, 25 and 50 of every hour",
		"5/30 * * * *":       "at minutes 5 and 35 of every hour",
		"15 * * * *":         "at minute 15 of every hour",
		"@hourly":            "at the start of every hour",
		"@daily":             "at 00:00 every day",
		"@weekly":            "at 00:00 every Sunday",
		"@monthly":           "at 00:00 on the 1st of every month",
		"@yearly":            "at 00:00 on the 1st of January",
		"30 6,18 * * *":      "at 06:30 and 18:30 every day",
		"0 */2 * * *":        "every 2 hours from 00:00 to 22:00 every day",
		"0 22-2 * * *":       "at 00:00, 01:00, 02:00, 22:00 and 23:00 every day",
		"*/15 9-17 * * 1-5":  "every 15 minutes from 09:00 to 17:45 every Monday to Friday",
		"* 3,5 * * *":        "every minute from 03:00 to 03:59 and from 05:00 to 05:59 every day",
		"1-5 9-17 * * *":     "at minutes 1 to 5 of hours 9 to 17 every day",
		"0 9 * * 6,7":        "at 09:00 every Saturday and Sunday",
		"0 9 * * FRI-sun":    "at 09:00 every Friday to Sunday",
		"0 9 ? * 1-7":        "at 09:00 every day",
		"0 9 * jun-aug *":    "at 09:00 every day in June to August",
		"0 9 13 * fri":       "at 09:00 on the 13th of every month and also every Friday",
		"0 9 1-7,22 3,9 mon": "at 09:00 on the 1st to 7th and 22nd of March and September and also every Monday in March and September",
		"0 9 1-31 * mon":     "at 09:00 every day",
		"0 9 */1 * mon":      "at 09:00 every Monday",
	} {
		if got := mustParse(t, expression, "").Words(); got != want+", UTC" {
			t.Errorf("%s: got %q, want %q", expression, got, want+", UTC")
		}
	}
	if got := mustParse(t, "0 3 * * *", "Europe/Oslo").Words(); got != "at 03:00 every day, Europe/Oslo time" {
		t.Errorf("with a zone: got %q", got)
	}
}
