// Package proof_test drives the fake API with Cloudflare's own client, so that the fake's paths,
// requests and replies are not only our reading of the docs.
package proof_test

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/cloudflare/cloudflare-go/v7/option"
	"github.com/cloudflare/cloudflare-go/v7/queues"

	"github.com/qgen-go/qgen/runtime/cloudflare/internal/fake"
)

type with = map[string]any

// params fills one of the client's parameter structs. The client's own way, cloudflare.F, is in a
// package that imports each of Cloudflare's products, and takes minutes to compile.
func params[T any](values with) (p T) {
	if account := reflect.ValueOf(&p).Elem().FieldByName("AccountID"); account.IsValid() {
		values["AccountID"] = fake.Account
	}
	for name, value := range values {
		field := reflect.ValueOf(&p).Elem().FieldByName(name)
		if field.Kind() == reflect.Struct {
			field.FieldByName("Present").SetBool(true)
			field = field.FieldByName("Value")
		}
		field.Set(reflect.ValueOf(value).Convert(field.Type()))
	}
	return p
}

func TestCloudflaresClientAgreesWithTheFake(t *testing.T) {
	api := fake.New()
	server := httptest.NewServer(api)
	defer server.Close()
	client := queues.NewQueueService(option.WithBaseURL(server.URL), option.WithAPIToken(fake.Token), option.WithMaxRetries(0))
	ctx := t.Context()
	want := func(err error, got, want string) {
		t.Helper()
		if err != nil || got != want {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	}

	for i := range 25 {
		api.AddQueue(fmt.Sprint("a", i), 0, "")
	}
	q, err := client.New(ctx, params[queues.QueueNewParams](with{
		"QueueName": "q", "Settings": params[queues.QueueNewParamsSettings](with{"MessageRetentionPeriod": 600}),
	}))
	want(err, "", "")
	_, err = client.Consumers.New(ctx, q.QueueID, params[queues.ConsumerNewParams](with{"Body": params[queues.ConsumerNewParamsBodyMqHTTPConsumerRequest](with{
		"Type": queues.ConsumerNewParamsBodyMqHTTPConsumerRequestTypeHTTPPull, "DeadLetterQueue": "a0",
		"Settings": params[queues.ConsumerNewParamsBodyMqHTTPConsumerRequestSettings](with{"BatchSize": 10, "MaxRetries": 3, "RetryDelay": 30, "VisibilityTimeoutMs": 60000}),
	})}))
	want(err, "", "")
	var all []queues.Queue
	pages := client.ListAutoPaging(ctx, params[queues.QueueListParams](with{}))
	for pages.Next() {
		all = append(all, pages.Current())
	}
	last := all[len(all)-1]
	want(pages.Err(), fmt.Sprint(len(all), " ", last.QueueName, last.Settings.MessageRetentionPeriod, last.Consumers[0].Type, last.Consumers[0].DeadLetterQueue), "26 q600http_pulla0")

	push := func(body string) error {
		_, err := client.Messages.Push(ctx, q.QueueID, params[queues.MessagePushParams](with{"Body": params[queues.MessagePushParamsBodyMqQueueMessageText](with{
			"Body": body, "ContentType": queues.MessagePushParamsBodyMqQueueMessageTextContentTypeText,
		})}))
		return err
	}
	want(push("one"), "", "")
	_, err = client.Messages.BulkPush(ctx, q.QueueID, params[queues.MessageBulkPushParams](with{"Messages": []queues.MessageBulkPushParamsMessageUnion{
		params[queues.MessageBulkPushParamsMessage](with{"Body": with{"a": 1}, "ContentType": queues.MessageBulkPushParamsMessagesContentTypeJson}),
		params[queues.MessageBulkPushParamsMessage](with{"Body": "late", "DelaySeconds": 3600}),
	}}))
	want(err, "", "")

	pull := func() []queues.MessagePullResponseMessage {
		pulled, err := client.Messages.Pull(ctx, q.QueueID, params[queues.MessagePullParams](with{"BatchSize": 10, "VisibilityTimeoutMs": 60000}))
		want(err, "", "")
		return pulled.Messages
	}
	msgs := pull()
	want(nil, fmt.Sprint(len(msgs), " ", msgs[0].Body, " ", msgs[1].Body, msgs[1].Metadata, msgs[1].Attempts, msgs[1].TimestampMs > 0), "2 one eyJhIjoxfQ==map[CF-Content-Type:json] 1 true")
	acked, err := client.Messages.Ack(ctx, q.QueueID, params[queues.MessageAckParams](with{
		"Acks":    []queues.MessageAckParamsAck{params[queues.MessageAckParamsAck](with{"LeaseID": msgs[0].LeaseID}), params[queues.MessageAckParamsAck](with{"LeaseID": "unknown"})},
		"Retries": []queues.MessageAckParamsRetry{params[queues.MessageAckParamsRetry](with{"LeaseID": msgs[1].LeaseID, "DelaySeconds": 0})},
	}))
	want(err, "", "")
	again := pull()
	want(nil, fmt.Sprint(acked.AckCount, acked.RetryCount, len(acked.Warnings), len(again), again[0].ID == msgs[1].ID, again[0].Attempts), "1 1 1 1 true 2")

	if refusal, ok := errors.AsType[*queues.Error](push(strings.Repeat("x", 128_000))); !ok || refusal.Errors[0].Code != 10204 {
		t.Errorf("a large message gave %v", refusal)
	}
}
