//go:build js && wasm

package main

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/worker"
)

// webhook sends a request that the shop has signed to the queue order-events, and answers before any
// work is done.
func webhook(ctx context.Context, env worker.Env, r worker.Request) (worker.Response, error) {
	secret := env.Var("WEBHOOK_SECRET")
	if secret == "" {
		return worker.Response{}, errors.New("WEBHOOK_SECRET is not set")
	}
	if r.Method != "POST" || !isSigned(r, secret) {
		return worker.Response{Status: 401}, nil
	}

	body, err := json.Marshal(map[string]any{"topic": r.Header["x-shopify-topic"], "payload": json.RawMessage(r.Body)})
	if err != nil {
		return worker.Response{Status: 400}, nil
	}

	err = NewOrderEventsProducer(env.Queues()).SendRaw(ctx, body)
	if errors.Is(err, runtime.ErrInvalid) {
		return worker.Response{Status: 413}, nil // SendRaw checks only the size. The consumer checks the rest.
	}
	return worker.Response{Status: 202}, err
}

// isSigned reports whether a request has the signature that the shop makes of its body.
func isSigned(r worker.Request, secret string) bool {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(r.Body)
	want := base64.StdEncoding.EncodeToString(mac.Sum(nil))
	return hmac.Equal([]byte(r.Header["x-shopify-hmac-sha256"]), []byte(want))
}
