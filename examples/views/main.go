// Views shows a batch handler on SQLite. It counts 1,000 page views, of which 100 are sent twice and one is bad.
package main

//go:generate go tool qgen generate queues.yaml

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"slices"
	"time"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/sqlite"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	db, err := sqlite.Open(ctx, ":memory:")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	const schema = `CREATE TABLE pages (path TEXT PRIMARY KEY, views INTEGER)`
	if _, err := db.Pool().ExecContext(ctx, schema); err != nil {
		return err
	}

	paths := []string{"/", "/docs"}
	views := make([]PageViewed, 1000)
	for i := range views {
		views[i] = PageViewed{ViewID: int64(i), Path: paths[i%len(paths)]}
	}
	views[501].Path = "docs"
	if err := NewViewsProducer(db).SendPageViewedBatch(ctx, slices.Concat(views[:100], views)); err != nil {
		return err
	}

	if err := consumeAll(ctx, db); err != nil {
		return err
	}
	return printTables(ctx, db)
}

// consumeAll runs the consumer until no message is left. A real service calls runtime.Run until its shutdown.
func consumeAll(ctx context.Context, db *sqlite.DB) error {
	ctx, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()

	runErr := make(chan error, 1)
	go func() {
		defer stop()
		cfg := runtime.Config{Broker: db, Store: db, Logger: slog.New(slog.DiscardHandler)}
		runErr <- runtime.Run(ctx, cfg, NewViewsConsumer(Views{}))
	}()

	for {
		var left int
		err := db.Pool().GetContext(ctx, &left, `SELECT COUNT(*) FROM qgen_messages`)
		if err != nil || left == 0 {
			stop()
			return errors.Join(err, <-runErr)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func printTables(ctx context.Context, db *sqlite.DB) error {
	const query = `SELECT path || ' has ' || views || ' views' FROM pages
		UNION SELECT 'dead letters: ' || COUNT(*) FROM qgen_dead_letters ORDER BY 1`
	var lines []string
	if err := db.Pool().SelectContext(ctx, &lines, query); err != nil {
		return err
	}
	for _, line := range lines {
		fmt.Println(line)
	}
	return nil
}
