package main

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/runtime/queuetest"
)

func TestOnlyAnAcceptedWebhookIsPublished(t *testing.T) {
	const paid = `{"type":"paid","order_id":1,"cents":4200}`
	for _, c := range []struct {
		name, tenant, body string
		status, published  int
	}{
		{"a payment", "north", paid, http.StatusAccepted, 1},
		{"no JSON", "north", "paid", http.StatusBadRequest, 0},
		{"no order", "north", `{"type":"paid","cents":4200}`, http.StatusBadRequest, 0},
		{"too large", "north", paid + strings.Repeat(" ", maxWebhookSize), http.StatusBadRequest, 0},
		{"a tenant that cannot be a header", "north\n", paid, http.StatusBadRequest, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			q := queuetest.New(t)
			request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(c.body))
			request.SetPathValue("tenant", c.tenant)
			response := httptest.NewRecorder()

			publishWebhook(NewOrdersPublisher(q), slog.Default()).ServeHTTP(response, request)

			published := len(queuetest.Sent[OrderPaid](q, "billing"))
			if response.Code != c.status || published != c.published {
				t.Errorf("got status %d and %d messages: %s", response.Code, published, response.Body)
			}
		})
	}
}
