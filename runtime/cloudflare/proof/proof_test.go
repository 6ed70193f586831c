// Package proof_test drives the fake API with Cloudflare's own client. That checks the fake's paths,
// requests and replies against something other than our own reading of the docs.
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

type fields = map[string]any

// params fills one of the client's parameter structs. The client's own helper, cloudflare.F, is in a
// package that imports each of Cloudflare's products, and takes minutes to compile.
func params[T any](values fields) (p T) {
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

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// A fixture is Cloudflare's client on a fake account. The account has the queue q, with a pull consumer, after 25
// other queues.
type fixture struct {
	t       *testing.T
	client  *queues.QueueService
	queueID string
}

func newFixture(t *testing.T) fixture {
	api := fake.New()
	for i := range 25 {
		api.AddQueue(fmt.Sprint("a", i), 0, "")
	}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	client := queues.NewQueueService(
		option.WithBaseURL(server.URL), option.WithAPIToken(fake.Token), option.WithMaxRetries(0))

	q, err := client.New(t.Context(), params[queues.QueueNewParams](fields{
		"QueueName": "q",
		"Settings":  params[queues.QueueNewParamsSettings](fields{"MessageRetentionPeriod": 600}),
	}))
	ok(t, err)

	consumer := params[queues.ConsumerNewParamsBodyMqHTTPConsumerRequest](fields{
		"Type":            queues.ConsumerNewParamsBodyMqHTTPConsumerRequestTypeHTTPPull,
		"DeadLetterQueue": "a0",
		"Settings": params[queues.ConsumerNewParamsBodyMqHTTPConsumerRequestSettings](fields{
			"BatchSize": 10, "MaxRetries": 3, "RetryDelay": 30, "VisibilityTimeoutMs": 60000,
		}),
	})
	_, err = client.Consumers.New(t.Context(), q.QueueID, params[queues.ConsumerNewParams](fields{"Body": consumer}))
	ok(t, err)
	return fixture{t: t, client: client, queueID: q.QueueID}
}

func (f fixture) push(body string) error {
	text := params[queues.MessagePushParamsBodyMqQueueMessageText](fields{
		"Body":        body,
		"ContentType": queues.MessagePushParamsBodyMqQueueMessageTextContentTypeText,
	})
	_, err := f.client.Messages.Push(f.t.Context(), f.queueID, params[queues.MessagePushParams](fields{"Body": text}))
	return err
}

func (f fixture) pull() []queues.MessagePullResponseMessage {
	request := params[queues.MessagePullParams](fields{"BatchSize": 10, "VisibilityTimeoutMs": 60000})
	pulled, err := f.client.Messages.Pull(f.t.Context(), f.queueID, request)
	ok(f.t, err)
	return pulled.Messages
}

func TestTheClientListsQueuesOverSeveralPages(t *testing.T) {
	f := newFixture(t)
	var all []queues.Queue
	pages := f.client.ListAutoPaging(t.Context(), params[queues.QueueListParams](fields{}))
	for pages.Next() {
		all = append(all, pages.Current())
	}
	ok(t, pages.Err())

	equal(t, len(all), 26)
	last := all[len(all)-1]
	equal(t, last.QueueName, "q")
	equal(t, last.Settings.MessageRetentionPeriod, 600)
	equal(t, last.Consumers[0].Type, "http_pull")
	equal(t, last.Consumers[0].DeadLetterQueue, "a0")
}

func TestTheClientSendsPullsAndAcks(t *testing.T) {
	f := newFixture(t)
	ok(t, f.push("one"))
	batch := []queues.MessageBulkPushParamsMessageUnion{
		params[queues.MessageBulkPushParamsMessage](fields{
			"Body":        fields{"a": 1},
			"ContentType": queues.MessageBulkPushParamsMessagesContentTypeJson,
		}),
		params[queues.MessageBulkPushParamsMessage](fields{"Body": "late", "DelaySeconds": 3600}),
	}
	request := params[queues.MessageBulkPushParams](fields{"Messages": batch})
	_, err := f.client.Messages.BulkPush(t.Context(), f.queueID, request)
	ok(t, err)

	msgs := f.pull()
	equal(t, len(msgs), 2)
	equal(t, msgs[0].Body, "one")
	equal(t, msgs[1].Body, "eyJhIjoxfQ==")
	equal(t, fmt.Sprint(msgs[1].Metadata), "map[CF-Content-Type:json]")
	equal(t, msgs[1].Attempts, 1)
	equal(t, msgs[1].TimestampMs > 0, true)

	acked, err := f.client.Messages.Ack(t.Context(), f.queueID, params[queues.MessageAckParams](fields{
		"Acks": []queues.MessageAckParamsAck{
			params[queues.MessageAckParamsAck](fields{"LeaseID": msgs[0].LeaseID}),
			params[queues.MessageAckParamsAck](fields{"LeaseID": "unknown"}),
		},
		"Retries": []queues.MessageAckParamsRetry{
			params[queues.MessageAckParamsRetry](fields{"LeaseID": msgs[1].LeaseID, "DelaySeconds": 0}),
		},
	}))
	ok(t, err)
	equal(t, acked.AckCount, 1)
	equal(t, acked.RetryCount, 1)
	equal(t, len(acked.Warnings), 1)

	again := f.pull()
	equal(t, len(again), 1)
	equal(t, again[0].ID, msgs[1].ID)
	equal(t, again[0].Attempts, 2)
}

func TestTheClientReadsTheCodeOfARefusal(t *testing.T) {
	err := newFixture(t).push(strings.Repeat("x", 128_000))
	if refusal, isAPIError := errors.AsType[*queues.Error](err); !isAPIError || refusal.Errors[0].Code != 10204 {
		t.Errorf("a large message gave %v", err)
	}
}
