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

// generatedKey returns the key that the generated consumer finds for a body, or its error.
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

// replacements are the values that mutate puts into a body. None of them is among the documented cases in
// which JSON Schema cannot state the spec's rule.
var replacements = strings.Fields(`null true 0 -1 1 999 1000 1.5 2147483648 9223372036854775807 9223372036854775808
	"" "x" "A-1" "EUR" "eur" "7" "07" "1." "-0.50" "2026-02-28" "2026-02-30" "2026-1-31" "2026-01-31T23:59:60Z"
	"2026-01-31t09:30:00.5-01:00" "2026-01-31T09:30:00" "AA==" "AA" "123E4567-e89b-12d3-a456-426614174000"
	"123e4567e89b12d3a456426614174000" "orders/create" "orders/paid" [] [null] {} {"a":"b"} {"a":null}`)

// mutate returns a JSON value with one random change: a member is removed, or a value is replaced.
func mutate(v any, random *rand.Rand) any {
	switch v := v.(type) {
	case map[string]any:
		if names := slices.Sorted(maps.Keys(v)); len(names) > 0 && random.IntN(12) > 0 {
			name := names[random.IntN(len(names))]
			if random.IntN(6) == 0 {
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
			lengths := []int{64, 65, 500, 501} // the spec's limits, and one more than each
			return strings.Repeat("É", lengths[random.IntN(len(lengths))])
		}
	}
	return json.RawMessage(replacements[random.IntN(len(replacements))])
}

// validBodies has a body for each queue, from which the test makes its mutations.
var validBodies = map[*wire.Queue]string{
	queuePayments: `{"order_id": 1, "amount": 1, "currency": "EUR", "note": "", "extra": 1}`,
	queueEmails: `{"messageId": "123e4567-e89b-12d3-a456-426614174000", "userId": "", "newsletter": false,
		"avatar": "AAAA"}`,
	queuePayouts: `{"seller_id": "s", "period": "2026-01-31"}`,
	queueOrderEvents: `{"topic": "orders/updated", "webhook_id": "w", "payload": {
		"id": 1, "updated_at": "2026-01-31T09:30:00Z", "financial_status": "paid", "deliver_on": "2026-01-31",
		"weight_kg": 1, "line_items": [{"sku": "A", "quantity": 1, "price": "1"}], "attributes": {"a": "b"},
		"raw": 1}}`,
}

const bodiesPerQueue = 1500

// The exported JSON Schema, qgen validate and the generated code must accept the same bodies.
func TestSchemaValidateAndGeneratedCodeAgree(t *testing.T) {
	dir := t.TempDir()
	_, err := generator.ExportJSONSchema("queues.yaml", dir, false)
	ok(t, err)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()

	random := rand.New(rand.NewPCG(1, 2))
	accepted := 0
	for q := range validBodies {
		schema := compiler.MustCompile(filepath.Join(dir, q.Name+".schema.json"))
		accepted += checkMutations(t, q, schema, random)
	}

	t.Logf("%d of %d bodies were valid", accepted, len(validBodies)*bodiesPerQueue)
	if accepted < 1000 || accepted > 5000 {
		t.Error("that leaves too few valid or too few invalid bodies")
	}
}

// checkMutations checks mutations of a queue's valid body in all three ways, and returns how many are valid.
func checkMutations(t *testing.T, q *wire.Queue, schema *jsonschema.Schema, random *rand.Rand) int {
	dir := t.TempDir()
	var files []string
	keys := map[string]string{} // the key of each valid body, by its file

	for i := range bodiesPerQueue {
		original, err := jsonschema.UnmarshalJSON(strings.NewReader(validBodies[q]))
		ok(t, err)
		body, err := json.Marshal(mutate(original, random))
		ok(t, err)
		file := filepath.Join(dir, fmt.Sprint(i))
		ok(t, os.WriteFile(file, body, 0o600))
		files = append(files, file)

		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
		ok(t, err)
		schemaErr := schema.Validate(value)
		key, goErr := generatedKey(q, body)
		if (goErr == nil) != (schemaErr == nil) {
			t.Fatalf("%s\nGo: %v\nschema: %v", body, goErr, schemaErr)
		}
		if goErr == nil {
			keys[file] = key
		}
	}

	valid, _, err := generator.Validate("queues.yaml", q.Name, files)
	ok(t, err)
	hasOtherKey := func(p generator.Payload) bool { return keys[p.File] != p.Key }
	if len(valid) != len(keys) || slices.ContainsFunc(valid, hasOtherKey) {
		t.Errorf("%s: qgen validate accepts %d bodies and the generated code %d, or their keys differ",
			q.Name, len(valid), len(keys))
	}
	return len(keys)
}
