package wire_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/queuetest"
)

// Two replicas with different specs share a store, and each gets duplicates of the other's messages.
func TestARollingDeployUnderTheRuntime(t *testing.T) {
	var replicas []runtime.Consumer
	for _, spec := range []string{"A; A = n:int", "A; A = n:int zip?:string"} {
		handle := func(context.Context, runtime.Tx, object, runtime.Delivery) error { return nil }
		handler := runtime.Transactional(newProgram(spec).message, handle)
		replicas = append(replicas, runtime.NewConsumer(queue, runtime.Settings{Timeout: driver.MaxDelay}, handler))
	}

	q := queuetest.New(t)
	deliver := func(replica, id int, value string) string {
		q.Consume(replicas[replica])
		batch := []driver.Outgoing{{ID: fmt.Sprint(id), Body: bodyOf(value)}}
		if err := q.Send(t.Context(), driver.Queue{Name: queue.Name}, batch); err != nil {
			t.Fatal(err)
		}
		return q.Deliver().String()
	}

	for first := range 2 {
		const value = `{"n":1,"zip":"10115"}`
		const otherValue = `{"n":2,"zip":"10115"}`
		second := 1 - first
		id := first // The message's id is its key, so each round has a key of its own.
		got := []string{deliver(first, id, value), deliver(second, id, value), deliver(second, id, otherValue)}
		if strings.Join(got, ", ") != "done, duplicate, dead letter (conflict)" {
			t.Errorf("replica %d first: got %q", first, got)
		}
	}
	if letters := q.DeadLetters(); len(letters) != 2 || !strings.HasSuffix(letters[0].LastError, "fields (v)") {
		t.Errorf("got %+v", letters)
	}
}
