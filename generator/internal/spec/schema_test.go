package spec

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"
)

var update = flag.Bool("update", false, "rewrite the schema")

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSchemaIsCurrent(t *testing.T) {
	const path = "../../../schemas/queues.schema.json"
	want, err := Schema()
	ok(t, err)
	if *update {
		ok(t, os.WriteFile(path, want, 0o644))
	}
	if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
		t.Error("run go generate ./schemas")
	}
}

func TestAKeyWithoutADescriptionIsRefused(t *testing.T) {
	_, err := fieldComments("package p; type settingsDoc struct{ Priority *int }")
	if err == nil || !strings.Contains(err.Error(), "settingsDoc.Priority needs a comment") {
		t.Errorf("got %v", err)
	}
}

var replacements = []any{
	nil, true, -1, 0, 3, 101, 2.5, "5", "yes", "30s", "2/s", "hold", "nonsense", []any{}, []any{"x"}, map[string]any{},
}

// mutate calls try once for each small change to v: a value replaced, a member removed, or a member
// added. set replaces v in its parent. When mutate returns, v is as it was.
func mutate(v any, set func(any), try func()) {
	for _, other := range replacements {
		set(other)
		try()
	}
	set(v)

	switch v := v.(type) {
	case []any:
		mutate(v[0], func(x any) { v[0] = x }, try)
	case map[string]any:
		for _, extra := range []string{"surprise", "x-surprise"} {
			v[extra] = 1
			try()
			delete(v, extra)
		}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			value := v[name]
			delete(v, name)
			try()
			mutate(value, func(x any) { v[name] = x }, try)
		}
	}
}

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	text, err := Schema()
	ok(t, err)
	source, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	ok(t, err)
	compiler := jsonschema.NewCompiler()
	ok(t, compiler.AddResource("spec.json", source))
	return compiler.MustCompile("spec.json")
}

// structuralFaults are parts of the loader's findings about a file's structure. The schema must find
// those faults too. It cannot follow names, or compare durations and quoted numbers.
var structuralFaults = []string{
	"unknown key",
	` needs "`,
	"must be a mapping",
	"must be true or false",
	"must be text",
	"must be a duration",
	"must be a rate",
	"must be a whole number from",
	" or hold, not",
	" or external, not",
	" or continue, not",
	"must be a list of",
}

func TestSchemaAndLoaderAgree(t *testing.T) {
	schema := compileSchema(t)
	valid, refused := 0, 0
	for _, name := range []string{"shop", "names", "every-type", "events"} {
		data, err := os.ReadFile(filepath.Join("../../../golden", name, "queues.yaml"))
		ok(t, err)
		var doc any
		ok(t, yaml.Unmarshal(data, &doc))

		mutate(doc, func(x any) { doc = x }, func() {
			text, err := json.Marshal(doc)
			ok(t, err)
			instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
			ok(t, err)

			s, findings := Load("f", text)
			schemaErr := schema.Validate(instance)
			isReported := func(fault string) bool { return strings.Contains(fmt.Sprint(findings), fault) }
			switch {
			case s != nil && schemaErr != nil:
				t.Fatalf("only the loader accepts it: %v", schemaErr)
			case s != nil:
				valid++
			case schemaErr != nil:
				refused++
			case slices.ContainsFunc(structuralFaults, isReported):
				t.Fatalf("only the schema accepts it: %v", findings)
			}
		})
	}
	if valid < 500 || refused < 500 {
		t.Errorf("only %d valid and %d refused specs were tried", valid, refused)
	}
}
