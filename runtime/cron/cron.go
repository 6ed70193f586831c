// Package cron is the schedule of a queue whose spec has one. It is for generated code.
//
// It embeds the time zone database, so that a zone is also known in a scratch image and in a Worker.
package cron

import (
	"github.com/qgen-go/qgen/internal/cron"
	"github.com/qgen-go/qgen/runtime"
)

// A Schedule holds the keys of a queue's schedule in the spec.
type Schedule struct {
	Cron     string // cron: five fields, or a name such as @daily
	TimeZone string // time_zone: an IANA name; empty for UTC
	Field    string // field: the name, in JSON, of the timestamp that holds the tick
}

// Timetable implements [runtime.Schedule].
func (s Schedule) Timetable() (runtime.Timetable, error) {
	parsed, err := cron.Parse(s.Cron, s.TimeZone)
	if err != nil {
		return runtime.Timetable{}, err
	}
	return runtime.Timetable{Next: parsed.Next, Field: s.Field, Description: parsed.Words()}, nil
}
