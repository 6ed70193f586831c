package spec

import (
	"fmt"
	"strings"
	"testing"
)

func TestBatchSettingsAreMergedAndChecked(t *testing.T) {
	const (
		template = "{version: 1, defaults: {%s}, messages: {M: {key: id, fields: {id: int64}}}, " +
			"queues: {q: {message: M, consumer: {effect: %s}}}}"
		large = ", max_batch_size: 1000"
	)
	for _, tc := range []struct{ defaults, consumer, want string }{
		{"", "transactional", "10"},
		{"", "transactional, group_commit: true", "group_commit 10"},
		{"", "transactional, batch: true", "batch 100"},
		{"", "transactional, batch: true, group_commit: false" + large, "batch 1000"},
		{"", "transactional, group_commit: true" + large, "group_commit 1000"},
		{"", "transactional, max_batch_size: 100", "100"},
		{"", "external, batch: false", "10"},
		{"max_batch_size: 20", "transactional, batch: true", "batch 20"},
		{"max_batch_size: 500", "transactional, batch: true", "batch 500"},
		{"batch: true", "transactional", "batch 100"},
		{"batch: true", "transactional, group_commit: false", "batch 100"},
		{"batch: true", "transactional, group_commit: true", "group_commit 10"},
		{"group_commit: true" + large, "transactional, batch: true", "batch 1000"},
		{"batch: true" + large, "transactional, batch: false", "10"},
		{"batch: true" + large, "external", "10"},
		{"group_commit: true, max_batch_size: 100", "external", "100"},

		{"rate_limit: 2/s", "transactional, batch: true", "batch 100 batch-with-rate-limit"},
		{"batch: true", "external, rate_limit: 2/s", "10"},
		{"batch: true", "transactional, max_concurrency: 1", "batch 100"},

		{"batch: true, group_commit: true", "transactional", "invalid-spec"},
		{"batch: true", "transactional, batch: false" + large, "invalid-spec"},
		{"max_batch_size: 101", "external", "invalid-spec"},
	} {
		s, findings := Load("f", fmt.Appendf(nil, template, tc.defaults, tc.consumer))
		var got []string
		if s != nil {
			c := s.Queues[0].Consumer
			if c.Batch {
				got = append(got, "batch")
			}
			if c.GroupCommit {
				got = append(got, "group_commit")
			}
			got = append(got, fmt.Sprint(c.MaxBatchSize))
		}
		for _, f := range findings {
			got = append(got, f.Rule)
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%q and %q: got %q, want %q", tc.defaults, tc.consumer, got, tc.want)
		}
	}
}
