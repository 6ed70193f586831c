package breaking_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/generator/internal/finding"
)

const withTime = `
version: 1
messages:
  A: {key: [id], fields: {id: int64, n: int64}}
  Tick: {key: [at], fields: {at: timestamp}}
  Manual: {key: [at], fields: {at: timestamp}}
queues:
  plain: {message: Manual, consumer: {effect: transactional}}
  later: {cancellable: true, message: A, consumer: {effect: external, breaker: {failures: 9}}}
  nightly: {schedule: {cron: '0 0 * * *', field: at}, message: Tick, consumer: {effect: transactional}}
`

func TestCancellable(t *testing.T) {
	checkChanges(t, withTime, []change{
		{"plain: {", "plain: {cancellable: true, ", "cancellable-added:plain", "bare broker"},
		{"cancellable: true, ", "", "cancellable-removed:later go-source-changed:LaterProducer.CancelA", ""},
		{"key: [id]", "key: [id, n]", "cancel-misses-messages:later key-changed:later", "cannot cancel"},
		{"key: [id]", "key: [id], key_format: 'later:{id}'", "", ""},
		{
			"id: int64", "id: string",
			"cancel-misses-messages:later go-source-changed:A.ID key-changed:later " +
				"new-messages-refused:A.id old-messages-refused:A.id",
			"",
		},
		{
			"later: {", "next: {go_name: Later, ",
			"cancel-misses-messages:later key-changed:later old-messages-refused:later", `becomes "next"`,
		},
	})
}

func TestSchedules(t *testing.T) {
	const schedule = "schedule: {cron: '0 0 * * *', field: at}, "
	const nightly = "  nightly: {" + schedule + "message: Tick, consumer: {effect: transactional}}\n"
	checkChanges(t, withTime, []change{
		{"plain: {", "plain: {" + schedule, "schedule-added:plain", "at 00:00 every day, UTC"},
		{schedule, "", "schedule-removed:nightly", "error: "},
		{"'0 0 * * *'", "'@daily', time_zone: UTC", "", ""},
		{"'0 0 * * *'", "'0 4 * * *'", "schedule-changed:nightly", `to "at 04:00 every day, UTC"`},
		{"field: at", "field: at, time_zone: Asia/Tokyo", "schedule-changed:nightly", "Asia/Tokyo"},
		{
			nightly, "",
			"go-source-changed:NightlyHandler go-source-changed:NightlyProducer old-messages-refused:nightly " +
				"schedule-removed:nightly",
			"gone with its queue",
		},
		{
			"nightly: {", "next: {go_name: Nightly, ",
			"key-changed:nightly old-messages-refused:nightly schedule-added:next", "sent on both",
		},
		{nightly, nightly + "  next: {" + schedule + "message: Manual, consumer: {effect: external}}\n", "", ""},
	})

	const oneLine = "{version: 1, messages: {Tick: {key: at, fields: {at: {type: timestamp, go_name: At}}}}, " +
		"queues: {q: {message: Tick, schedule: {cron: '@daily', field: at}, consumer: {effect: external}}}}"
	old := load(t, oneLine)
	now := load(t, strings.NewReplacer(": at", ": due", "{at:", "{due:").Replace(oneLine))
	isFieldChange := func(f finding.Finding) bool { return f.ID == "schedule-field-changed:q" }
	if found := compare(old, now); !slices.ContainsFunc(found, isFieldChange) {
		t.Error(found)
	}
}

func TestBreakers(t *testing.T) {
	checkChanges(t, withTime, []change{
		{"failures: 9", "failures: 30, pause: 1m", "", ""},
		{"{failures: 9}", "false", "breaker-removed:later", "error: "},
		{"queues:", "defaults: {breaker: true}\nqueues:", "breaker-added:nightly breaker-added:plain", "warning: "},
	})
}
