package golden_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/generator"
)

func TestThePageShowsSchedulesCancellingAndBreakers(t *testing.T) {
	page := must(generator.ExportMarkdown(timeSpec, "", false))(t).Text
	wantTexts(t, page,
		`sent at 00\:00 every day, UTC (`+"`@daily`), with that time in `true`.",
		`America/Port\_of\_Spain time (`+"`*/15 9-17 * * mon-fri`)",
		"**Cancellable.** A message that was sent with a delay can be taken back",
		"\n\n**Pauses in an outage.** After one failed attempt, the queue pauses.",
		"After 20 failed attempts in a row on at least 10 keys, the queue pauses.",
		"One message is then tried every 1s500ms",
		"its message becomes a dead letter.\n\n### Tick",
	)
	if strings.Count(page, "**Cancellable") != 2 || strings.Count(page, "**Pauses") != 2 {
		t.Error("the queue daily is not cancellable, and has no breaker")
	}
	if strings.Contains(page, `"note"`) {
		t.Error("an example has a field that no tick has")
	}
}

func TestTheImportOfPackageCronNeedsItsName(t *testing.T) {
	dir := t.TempDir()
	ok(t, os.WriteFile(filepath.Join(dir, "jobs.go"), []byte("package cron\n\nfunc cron() {}\n"), 0o600))

	report := must(generator.Generate(timeSpec, generator.Options{Out: dir}))(t)
	if len(report.Findings) != 1 || report.Findings[0].Rule != "name-taken" || len(report.Written) > 0 {
		t.Fatal(report)
	}
	wantTexts(t, report.Findings[0].Message, `the schedule of the queue "often"`, "jobs.go declares that name")

	// A spec without a schedule does not import the package.
	report = must(generator.Generate(topicsSpec, generator.Options{Out: dir, Package: "cron"}))(t)
	if report.Failed() {
		t.Error(report.Findings)
	}
}
