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

// webhook queues what the shop has signed, and answers before any work is done.
func webhook(ctx context.Context, env worker.Env, r worker.Request) (worker.Response, error) {
	secret := env.Var("WEBHOOK_SECRET")
	if secret == "" {
		return worker.Response{}, errors.New("WEBHOOK_SECRET is not set")
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(r.Body)
	if r.Method != "POST" || !hmac.Equal([]byte(r.Header["x-shopify-hmac-sha256"]), base64.StdEncoding.AppendEncode(nil, mac.Sum(nil))) {
		return worker.Response{Status: 401}, nil
	}
	body, err := json.Marshal(map[string]any{"topic": r.Header["x-shopify-topic"], "payload": json.RawMessage(r.Body)})
	if err != nil {
		return worker.Response{Status: 400}, nil
	}
	if err = NewOrderEventsProducer(env.Queues()).SendRaw(ctx, body); errors.Is(err, runtime.ErrInvalid) {
		return worker.Response{Status: 413}, nil // only the size is checked here
	}
	return worker.Response{Status: 202}, err
}
