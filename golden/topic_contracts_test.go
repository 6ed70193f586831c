package golden_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/qgen-go/qgen/generator"
)

func TestATopicsSchemaAgreesWithValidate(t *testing.T) {
	dir := t.TempDir()
	must(generator.ExportJSONSchema(topicsSpec, dir, false))(t)
	changed := func(tag, customer, sku string) string {
		return fmt.Sprintf(`{"kind": %q, "change_id": 1, "customer": {"id": %q}, "sku": %q, "true": 1,
			"at": "2026-01-31T09:30:00Z"}`, tag, customer, sku)
	}
	for _, tc := range []struct {
		name, body string
		valid      bool
	}{
		{"orders", changed("null", "c", "s"), true},
		{"orders", changed("null", "", "s"), false}, // shipping is ordered by the customer.
		{"orders", changed("null", "c", ""), false}, // The sku names the entity in stock.
		{"orders", changed("a|b", "c", ""), true},   // stock does not take this tag.
		{"orders", changed("other", "c", "s"), false},
		{"orders", `{"kind": "name", "id": 1}`, true},
		{"stock", changed("null", "", "s"), true},
		{"stock", changed("null", "c", ""), false},
		{"stock", changed("a|b", "c", "s"), false},
		{"direct", changed("any", "c", ""), false},
	} {
		schema := jsonschema.NewCompiler().MustCompile(filepath.Join(dir, tc.name+".schema.json"))
		schemaErr := schema.Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(tc.body)))(t))

		file := filepath.Join(dir, "body.json")
		ok(t, os.WriteFile(file, []byte(tc.body), 0o600))
		validate := generator.Validate
		if tc.name == "orders" {
			validate = generator.ValidateForTopic
		}
		_, report, err := validate(topicsSpec, tc.name, []string{file})
		ok(t, err)
		if (schemaErr == nil) != tc.valid || report.Failed() == tc.valid {
			t.Errorf("%s: %s\nschema: %v\nvalidate: %v", tc.name, tc.body, schemaErr, report.Findings)
		}
	}
}

func TestAsyncAPISendsToTopicsAndReceivesFromSubscribers(t *testing.T) {
	var document struct {
		Channels   map[string]struct{ Address *string }
		Operations map[string]any
	}
	ok(t, yaml.Unmarshal([]byte(must(generator.ExportAsyncAPI(topicsSpec, "", false))(t).Text), &document))

	operations := strings.Join(slices.Sorted(maps.Keys(document.Operations)), " ")
	const want = "receive-billing receive-direct receive-shipping receive-stock send-direct send-notes send-orders"
	if operations != want {
		t.Error(operations)
	}
	if document.Channels["orders"].Address != nil || document.Channels["billing"].Address == nil {
		t.Error("a subscriber must have an address, and a topic none")
	}
}

// An editor checks a spec against its JSON Schema, under which a bare 1.0 or true is no string.
func TestAnImportKeepsTagsAndFieldNamesAsText(t *testing.T) {
	document := filepath.Join(t.TempDir(), "api.yaml")
	must(generator.ExportAsyncAPI(topicsSpec, document, false))(t)
	imported := must(generator.ImportAsyncAPI(document, generator.ImportOptions{}))(t).Text
	wantTexts(t, imported, `only: ["1.0"]`, `order_by: [sku, "true"]`)
}

func TestThePageShowsTopicsAndOrder(t *testing.T) {
	wantTexts(t, must(generator.ExportMarkdown(topicsSpec, "", false))(t).Text,
		"  t1([\"notes\"])\n  t1 --> q3\n",
		"| Changed | `null` | `shipping`, `stock` |\n| Changed | \"a\\|b\" | `shipping` |\n",
		"| Noted | `name` | **no queue: it is not kept** |\n",
		"| Message | Goes to |\n|---|---|\n| Noted | `archive` |\n",
		"It subscribes to the topic `orders`, and takes only `1.0`.",
		"the same `customer.id` are handled one at a time",
		"Later ones overtake a dead letter",
		"A dead letter holds back the later ones",
		"the same `sku`, `true` and a higher `at`",
		"This body has the key `billing:placed:8812`",
	)
}

func wantTexts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("there is no %q in:\n%s", part, text)
		}
	}
}
