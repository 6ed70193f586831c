package cron

import (
	"archive/zip"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func mustParse(t testing.TB, expression, zone string) *Schedule {
	t.Helper()
	s, err := Parse(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wantRefused(t *testing.T, expression, zone string, inTimeZone bool, want string) {
	t.Helper()
	_, err := Parse(expression, zone)
	refusal, ok := errors.AsType[*Error](err)
	if !ok || refusal.InTimeZone != inTimeZone || !strings.Contains(err.Error(), want) {
		t.Errorf("%q in %q: got %v, want an error with %q", expression, zone, err, want)
	}
}

func TestRefusedExpressions(t *testing.T) {
	for want, expressions := range map[string][]string{
		"it has no fields":               {"", " \n"},
		"it has one field":               {"daily"},
		"it has 4 fields; write five":    {"0 3 * *"},
		"neither seconds nor years":      {"0 0 3 * * *", "0 0 3 * * ? 2030"},
		"put that in time_zone":          {"TZ=UTC 0 3 * * *", "CRON_TZ=Europe/Oslo @daily", "TZ=UTC"},
		"replicas would not agree":       {"@every 5m", "@every"},
		"@reboot names no time":          {"@reboot"},
		"a name must stand alone":        {"@nightly", "@daily 3", "@triggered", "@"},
		"it never fires":                 {"0 0 30 2 *", "0 0 31 4,6,9,11 *", "0 0 30-31 feb ?"},
		`minute has "60", and its`:       {"60 * * * *"},
		"its values are 0 to 59":         {"70-5 * * * *", "5-70 * * * *", "x * * * *", "99999999999999999999 * * * *"},
		`hour has "24"`:                  {"0 24 * * *"},
		`day of the month has "0"`:       {"0 0 0 * *"},
		"1 to 12, or jan to dec":         {"0 0 1 13 *", "0 0 1 january *", "0 0 1 mon *"},
		"where both are Sunday":          {"0 0 * * 8"},
		"which is not *, a value":        {"*-5 * * * *", "1,,2 * * * *", ", * * * *", "+5 * * * *", "0 0 * * @daily"},
		`has "\x1b[2J", which is not`:    {"\x1b[2J * * * *"},
		"a step must be at least 1":      {"*/0 * * * *", "*/90 * * * *", "0 */24 * * *", "*/4294967297 * * * *"},
		"wraps around cannot have":       {"0 0 * * fri-mon/2", "0 0 * * 7-2/2", "0 22-2/2 * * *"},
		"L, W, # and H are not":          {"0 0 L * *", "0 0 15W * *", "0 0 * * 5L", "0 0 * * fri#3", "H * * * *"},
		"programs differ on whether":     {"0 0 */2 * mon", "0 0 1 * */2", "0 0 1,* * mon"},
		`cron expression "0 3 * *": it `: {"0 3 * *"},
	} {
		for _, expression := range expressions {
			wantRefused(t, expression, "", false, want)
		}
	}
}

func TestRefusedZones(t *testing.T) {
	for want, zones := range map[string][]string{
		"it differs between machines":      {"Local", "local"},
		`did you mean "Europe/Oslo"?`:      {"europe/oslo", "Oslo", "posix/Europe/Oslo", " Europe/Oslo"},
		`did you mean "America/New_York"?`: {"New York"},
		`did you mean "UTC"?`:              {"utc"},
		"use a name from the IANA":         {"localtime", "posixrules", "+01:00", "GMT+1", "CEST", "/", "\x00"},
		`time zone "Mars": there is no`:    {"Mars"},
	} {
		for _, zone := range zones {
			wantRefused(t, "@daily", zone, true, want)
		}
	}
}

// The package time/tzdata is made from this archive, so a zone in it loads on a machine that has no zone files.
func TestEachListedZoneIsEmbedded(t *testing.T) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		t.Skip("this installation of Go has no archive of zones: ", err)
	}
	defer func() { _ = archive.Close() }()

	embedded := map[string]bool{}
	for _, file := range archive.File {
		embedded[file.Name] = true
	}
	for name := range strings.FieldsSeq(zoneNames) {
		if !embedded[name] {
			t.Errorf("Go has no zone %s", name)
		}
		delete(embedded, name)
	}
	delete(embedded, "Factory") // It stands for a zone that has not been set.
	for name := range embedded {
		t.Logf("add %s to zones.txt once each supported version of Go has it", name)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"0 3 * * *", "*/7 22-2 1,15 jan-jun/2 fri-7", "@weekly", "0 0 29 2 ?"} {
		f.Add(seed, uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, expression string, seconds uint32) {
		s, err := Parse(expression, "Australia/Lord_Howe")
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		tick := s.Next(after)
		if !tick.After(after) || !s.Next(tick.Add(-time.Nanosecond)).Equal(tick) {
			t.Errorf("the tick after %v is %v", after, tick)
		}
		wantWordsToMean(t, s)
	})
}
