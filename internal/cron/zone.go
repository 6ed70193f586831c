package cron

import (
	_ "embed"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"
	_ "time/tzdata" // A scratch image and a Worker have no zone files.

	"github.com/qgen-go/qgen/internal/nearest"
)

// zoneNames are the zones of time/tzdata. The package time would also load whatever else the machine has a
// file for, such as "localtime", or "europe/oslo" on macOS, and the same spec would then fail elsewhere.
//
//go:embed zones.txt
var zoneNames string

func loadZone(name string) (*time.Location, error) {
	if name == "" {
		return time.UTC, nil
	}
	if strings.EqualFold(name, "Local") {
		return nil, errors.New("it differs between machines; name a zone, such as Europe/Oslo or UTC")
	}

	var similar string
	for known := range strings.FieldsSeq(zoneNames) {
		if known == name {
			return time.LoadLocation(name)
		}
		if similar == "" && resembles(name, known) {
			similar = known
		}
	}
	// A typo is looked for only in Area/City, as one letter makes another zone of PST or Etc/GMT+1.
	if similar == "" && strings.Contains(name, "/") && !strings.HasPrefix(name, "Etc/") {
		similar = nearest.Typo(name, strings.Fields(zoneNames))
	}
	if similar != "" {
		return nil, fmt.Errorf("there is no such zone; did you mean %q?", similar)
	}
	return nil, errors.New("there is no such zone; use a name from the IANA database, such as Europe/Oslo or UTC")
}

// resembles reports whether a name is that of a known zone, or of its city, but for case and spaces.
func resembles(name, known string) bool {
	name = strings.ReplaceAll(strings.TrimSpace(name), " ", "_")
	if strings.EqualFold(name, known) {
		return true
	}
	// The sign in Etc/GMT+1 is the opposite of what someone who writes GMT+1 means.
	return !strings.HasPrefix(known, "Etc/") && strings.EqualFold(path.Base(name), path.Base(known))
}
