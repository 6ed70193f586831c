package shop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/qgen-go/qgen/generator"
	"github.com/qgen-go/qgen/runtime/wire"
)

func keyOf[T any](m *wire.Message[T], body wire.Body) (string, error) {
	_, id, err := m.Decode(body, "ID")
	return id.Key, err
}

// generatedKey is what the generated consumer makes of a body.
func generatedKey(q *wire.Queue, text []byte) (string, error) {
	body, err := q.Parse(text)
	switch {
	case err != nil:
		return "", err
	case q == queuePayments:
		return keyOf(messageChargeRequested, body)
	case q == queueEmails:
		return keyOf(messageWelcomeEmail, body)
	case q == queuePayouts:
		return keyOf(messagePayoutRequested, body)
	case slices.Contains(q.Tags["OrderCreated"], body.Tag):
		return keyOf(messageOrderCreated, body)
	case slices.Contains(q.Tags["OrderUpdated"], body.Tag):
		return keyOf(messageOrderUpdated, body)
	}
	return "", body.UnknownTag()
}

// None of these is in the documented list of what JSON Schema cannot say.
var replacements = strings.Fields(`null true 0 -1 1 999 1000 1.5 2147483648 9223372036854775807 9223372036854775808 "" "x" "A-1" "EUR" "eur" "7"
	"07" "1." "-0.50" "2026-02-28" "2026-02-30" "2026-1-31" "2026-01-31T23:59:60Z" "2026-01-31t09:30:00.5-01:00" "2026-01-31T09:30:00" "AA==" "AA"
	"123E4567-e89b-12d3-a456-426614174000" "123e4567e89b12d3a456426614174000" "orders/create" "orders/paid" [] [null] {} {"a":"b"} {"a":null}`)

func mutate(v any, random *rand.Rand) any {
	switch v := v.(type) {
	case map[string]any:
		if names := slices.Sorted(maps.Keys(v)); len(names) > 0 && random.IntN(12) > 0 {
			if name := names[random.IntN(len(names))]; random.IntN(6) == 0 {
				delete(v, name)
			} else {
				v[name] = mutate(v[name], random)
			}
			return v
		}
	case []any:
		if len(v) > 0 && random.IntN(6) > 0 {
			return []any{mutate(v[0], random)}
		}
	case string:
		if random.IntN(8) == 0 {
			return strings.Repeat("É", []int{64, 65, 500, 501}[random.IntN(4)])
		}
	}
	return json.RawMessage(replacements[random.IntN(len(replacements))])
}

func TestSchemaValidateAndGeneratedCodeAgree(t *testing.T) {
	dir, random, compiler := t.TempDir(), rand.New(rand.NewPCG(1, 2)), jsonschema.NewCompiler()
	compiler.AssertFormat()
	_, err := generator.ExportJSONSchema("queues.yaml", dir, false)
	ok(t, err)
	const each = 1500
	accepted := 0
	for q, seed := range map[*wire.Queue]string{
		queuePayments: `{"order_id": 1, "amount": 1, "currency": "EUR", "note": "", "extra": 1}`,
		queueEmails:   `{"messageId": "123e4567-e89b-12d3-a456-426614174000", "userId": "", "newsletter": false, "avatar": "AAAA"}`,
		queuePayouts:  `{"seller_id": "s", "period": "2026-01-31"}`,
		queueOrderEvents: `{"topic": "orders/updated", "webhook_id": "w", "payload": {"id": 1, "updated_at": "2026-01-31T09:30:00Z", "financial_status": "paid",
			"deliver_on": "2026-01-31", "weight_kg": 1, "line_items": [{"sku": "A", "quantity": 1, "price": "1"}], "attributes": {"a": "b"}, "raw": 1}}`,
	} {
		schema := compiler.MustCompile(filepath.Join(dir, q.Name+".schema.json"))
		var files []string
		keys := map[string]string{}
		for i := range each {
			v, err := jsonschema.UnmarshalJSON(strings.NewReader(seed))
			ok(t, err)
			body, err := json.Marshal(mutate(v, random))
			ok(t, err)
			v, err = jsonschema.UnmarshalJSON(bytes.NewReader(body))
			ok(t, err)
			files = append(files, filepath.Join(dir, fmt.Sprint(q.Name, i)))
			ok(t, os.WriteFile(files[i], body, 0o600))
			key, goErr := generatedKey(q, body)
			if schemaErr := schema.Validate(v); (goErr == nil) != (schemaErr == nil) {
				t.Fatalf("%s\nGo: %v\nschema: %v", body, goErr, schemaErr)
			}
			if goErr == nil {
				keys[files[i]] = key
			}
		}
		valid, _, err := generator.Validate("queues.yaml", q.Name, files)
		ok(t, err)
		if len(valid) != len(keys) || slices.ContainsFunc(valid, func(p generator.Payload) bool { return keys[p.File] != p.Key }) {
			t.Errorf("%s: qgen validate accepts %d bodies and the generated code %d, or their keys differ", q.Name, len(valid), len(keys))
		}
		accepted += len(keys)
	}
	if t.Logf("%d of %d bodies were valid", accepted, 4*each); accepted < 1000 || accepted > 5000 {
		t.Fail()
	}
}
