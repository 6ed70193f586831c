package queuetest_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/queuetest"
)

// A recorder is a test that records the message of Fatalf, and does not fail.
type recorder struct {
	testing.TB
	fatal string
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.fatal = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestSentRefusesAQueueThatDoesNotExist(t *testing.T) {
	t.Chdir(t.TempDir())
	r := &recorder{TB: t}
	q := queuetest.New(r)
	ok(t, q.Send(t.Context(), driver.Queue{Name: "by-" + t.Name()}, []driver.Outgoing{{Body: []byte("{}")}}))
	for queue, want := range map[string]string{
		"emails":             "", // Only the generated code knows this queue.
		"by-" + t.Name():     "",
		"emials":             `there is no queue "emials"; did you mean "emails"?`,
		"by_" + t.Name():     `did you mean "by-Test`,
		"something-else-now": "charges, emails",
	} {
		r.fatal = ""
		var call sync.WaitGroup
		call.Go(func() { queuetest.Sent[json.RawMessage](q, queue) })
		call.Wait()
		if (r.fatal == "") != (want == "") || !strings.Contains(r.fatal, want) {
			t.Errorf("%s: got %q, want %q", queue, r.fatal, want)
		}
	}
}
