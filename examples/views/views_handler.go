package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/runtime"
)

// Views handles the queue views.
type Views struct{}

// HandlePageViewedBatch adds the views to their pages' counts, with one statement for each page.
func (Views) HandlePageViewedBatch(ctx context.Context, tx runtime.Tx, msgs []PageViewed, _ []runtime.Delivery) error {
	views := map[string]int{}
	for _, msg := range msgs {
		if !strings.HasPrefix(msg.Path, "/") {
			// The runtime finds this message by calling again with fewer, and only it becomes a dead letter.
			return runtime.Permanent(fmt.Errorf("%q is not a path", msg.Path))
		}
		views[msg.Path]++
	}

	// On a server, calls that update their rows in the same order do not deadlock on them.
	for _, path := range slices.Sorted(maps.Keys(views)) {
		const add = `INSERT INTO pages (path, views) VALUES (?, ?)
			ON CONFLICT (path) DO UPDATE SET views = pages.views + excluded.views`
		if _, err := tx.ExecContext(ctx, add, path, views[path]); err != nil {
			return err
		}
	}
	return nil
}
