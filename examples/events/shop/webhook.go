package main

import (
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/qgen-go/qgen/runtime"
)

const maxWebhookSize = 64 << 10

// publishWebhook publishes a request's body as it is, with the tenant as a header. It answers 202 only once the
// message is stored. After any other answer the sender may try again, as a duplicate has no second effect.
func publishWebhook(orders OrdersPublisher, logger *slog.Logger) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxWebhookSize))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		// A real shop checks the webhook's signature here.

		err = orders.PublishRaw(r.Context(), body, runtime.Header("tenant", r.PathValue("tenant")))
		switch {
		case errors.Is(err, runtime.ErrInvalid):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			logger.ErrorContext(r.Context(), "cannot publish a webhook", "error", err)
			http.Error(w, "try again", http.StatusServiceUnavailable)
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	}
}
