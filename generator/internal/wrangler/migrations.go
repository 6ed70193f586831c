package wrangler

import (
	"fmt"
	"strings"

	"github.com/qgen-go/qgen/runtime/worker"
)

// A Migration is a file in a Worker's folder of D1 migrations.
type Migration struct {
	Name, SQL string
}

// versionHeading starts each version in [worker.Schema].
const versionHeading = "-- qgen tables, version "

// Migrations returns one file for each version of qgen's tables. Wrangler applies a file once, by
// its name, so a file that has been released must never change. Each has the number 0000, which
// leaves the numbers and the order of the application's own migrations as they are.
func Migrations() []Migration {
	var files []Migration
	for i, script := range strings.Split("\n"+worker.Schema(), "\n"+versionHeading)[1:] {
		name := "0000_qgen.sql"
		if i > 0 {
			name = fmt.Sprintf("0000_qgen_v%d.sql", i+1)
		}
		files = append(files, Migration{Name: name, SQL: versionHeading + script})
	}
	return files
}
