package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"regexp"
	"runtime"
)

// describe says what the figures were measured on: the number of rounds, the machine and the server.
func (b *bench) describe(ctx context.Context) string {
	cpu := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); model != nil {
		cpu = string(model[1])
	}
	setting := fmt.Sprintf("%d rounds; %d cores of %s; %s", b.rounds, runtime.NumCPU(), cpu, runtime.Version())
	if b.postgres == "" {
		return setting
	}

	// Errors are ignored here, because the first step on PostgreSQL reports them.
	const query = `SELECT format('; PostgreSQL %s, fsync %s, synchronous_commit %s',
		current_setting('server_version'), current_setting('fsync'), current_setting('synchronous_commit'))`
	var server string
	if db, err := sql.Open("pgx", b.postgres); err == nil {
		_ = db.QueryRowContext(ctx, query).Scan(&server)
		_ = db.Close()
	}
	return setting + server
}
