package spec

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/generator/internal/finding"
)

func TestUnreadableSpecs(t *testing.T) {
	// Each level has nine aliases of the one before, so the last stands for 9^9 values.
	aliasBomb := "a0: &a0 [x]\n"
	for i := range 9 {
		aliasBomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for spec, want := range map[string]string{
		"":                                    "1:1: the spec is empty",
		"# nothing\n":                         "1:1: the spec is empty",
		"```yaml\na: 1\n```\n":                "1:1: this line is a Markdown code fence",
		"a:\u00a01\nb: 2\n":                   "1:3: a no-break space",
		"a: 1\n// note\n":                     "2:1: a comment in YAML starts with #",
		"- a\n":                               "1:1: the spec must be a mapping",
		"version: 2\nnew: x\n":                "1:10: this qgen reads specs of version 1",
		"version: 1\nqueues:\n\ta: b\n":       "3:1: a tab in the indentation",
		"a:\n  b: 1\n\tc: 2\n":                "3:1: a tab in the indentation",
		"version: 1\n---\nversion: 1\n":       "2:1: a second YAML document",
		"a:\n  b:\n    c: 1\n   d: 2\ne: 1\n": "4:4: not valid YAML",
		"a: 1\nb: *nowhere\nc: 1\n":           "2:1: not valid YAML: unknown anchor",
		"a: 1\ncron: */5 * * * *\n":           "2:7: YAML gives a meaning to *",
		"a: {é: 1, cron: * * * * *}\n":        "1:17: YAML gives a meaning to *",
		"a: 1\ncron: @daily\n":                "2:7: YAML gives a meaning to @",
		"a: 1\ndoc: caf\xe9\n":                "2:9: the byte 0xE9 is not UTF-8",
		"a: \x1b[31m\n":                       "1:4: YAML does not allow the control character U+001B",
		"a: &a {<<: *a}\n":                    "1:12: the alias *a is inside its own anchor",
		aliasBomb:                             "7:26: with its aliases written out, the spec passes the limit",
		strings.Repeat("[", 40) + strings.Repeat("]", 40): "1:34: the spec nests deeper",
		strings.Repeat("[", 1_000_000):                    "1:1: the spec nests deeper",
		strings.Repeat("#", MaxSize+1):                    "1:1: the spec is larger than the limit",
	} {
		s, findings := Load("f", []byte(spec))
		if s != nil || len(findings) != 1 || !strings.HasPrefix(findings[0].String(), "f:"+want) {
			t.Errorf("%.40q: got %v, want %s", spec, findings, want)
		}
	}
}

func TestFaultsOfJSONAreExplainedAsJSON(t *testing.T) {
	const valid = `{
  "version": 1,
  "messages": {"M": {"doc": "see http://x/*y*/ // z", "key": ["id"], "fields": {"id": "int64", "n": "int64"}}},
  "queues": {"q": {"message": "M"}}
}`
	const comment = "JSON has no comments"
	for _, tc := range []struct{ from, to, want string }{
		{"", "", ""},
		{`"M"}}`, `"M"},}`, ""},
		{`"version": 1,`, `"version": 1, # as in YAML // or not`, ""},
		{`"see http://x/*y*/ // z"`, `http://example.com/a`, ""},
		{"{", "// The spec.\n{", "1:1: " + comment},
		{"{", "/* The\nspec. */ {", "1:1: " + comment},
		{"1,", "1, // always\n", "2:17: " + comment},
		{"1,", "1 /* always */,", "2:16: " + comment},
		{`"n"`, `/* "m" */ "n"`, "3:96: " + comment},
		{`"M"}}`, `"M"},} // last`, "4:38: " + comment},
		{"1,", "1 // and no comma", "2:16: " + comment},
		{"1,", "1, /* never closed", "2:17: " + comment},
		{`"M"}}`, `"M"}}}`, "5:1: not valid JSON"},
		{`["id"],`, `["id"]`, "3:69: not valid JSON"},
	} {
		_, findings := Load("f", []byte(strings.Replace(valid, tc.from, tc.to, 1)))
		if tc.want == "" && len(findings) == 0 {
			continue
		}
		if tc.want == "" || len(findings) != 1 || !strings.HasPrefix(findings[0].String(), "f:"+tc.want) {
			t.Errorf("%s: got %v, want %q", tc.to, findings, tc.want)
		}
	}
}

func TestANullInAnEnumIsAWarning(t *testing.T) {
	const rest = "\nversion: 1\nmessages: {M: {key: id, fields: {id: E}}}\nqueues: {q: {message: M}}"
	for _, tc := range []struct {
		item, value string
		warns       bool
	}{
		{"null", "null", true},
		{"NULL", "NULL", true},
		{"~", "~", true},
		{"", "", true},
		{"{value: ~, go_name: None}", "~", true},
		{"{value: , go_name: None}", "", true},
		{"'null'", "null", false},
		{"nullable", "nullable", false},
	} {
		s, findings := Load("f", []byte("types:\n  E:\n    enum:\n    - a\n    - "+tc.item+rest))
		warned := slices.ContainsFunc(findings, func(f finding.Finding) bool {
			return f.Rule == "null-in-enum" && f.Severity == finding.Warning && f.Line == 5
		})
		if warned != tc.warns || s == nil || s.Types[0].Enum[1].Name != tc.value {
			t.Errorf("%q: got %v", tc.item, findings)
		}
	}
}

// Every format that is accepted must give different tuples different keys.
func TestAcceptedKeyFormatsAreUnambiguous(t *testing.T) {
	values := map[string][]string{
		"string":                {"a", "1", "-", "a-", "-a", "1-", "-1", "a_", "_a", ".", "1.", "11", "%3A", "a%3A"},
		"int64":                 {"1", "11", "-1", "-11"},
		"{type: int64, min: 0}": {"1", "11"},
		"decimal":               {"1", "11", "-1", "1.1", "1.11", "11.1"},
		"bool":                  {"true", "false"},
	}
	const template = "{version: 1, queues: {q: {message: M}}, " +
		"messages: {M: {key: [a, b], key_format: '{a}%s{b}', fields: {a: %s, b: %s}}}}"
	accepted := 0
	for firstType, firstValues := range values {
		for secondType, secondValues := range values {
			for _, separator := range []string{"", "-", "_", ".", "1", ":", "%3A"} {
				if s, _ := Load("f", fmt.Appendf(nil, template, separator, firstType, secondType)); s == nil {
					continue
				}
				accepted++
				if !joinsAreDistinct(firstValues, separator, secondValues) {
					t.Errorf("accepted %s%q%s", firstType, separator, secondType)
				}
			}
		}
	}
	if accepted < 100 {
		t.Errorf("accepted only %d formats", accepted)
	}
}

// joinsAreDistinct reports whether each pair of a first and a second value gives a key of its own.
func joinsAreDistinct(firstValues []string, separator string, secondValues []string) bool {
	keys := map[string]bool{}
	for _, first := range firstValues {
		for _, second := range secondValues {
			keys[first+separator+second] = true
		}
	}
	return len(keys) == len(firstValues)*len(secondValues)
}

func FuzzLoad(f *testing.F) {
	specs, _ := filepath.Glob("../../../golden/*/queues.yaml")
	for _, file := range specs {
		data, _ := os.ReadFile(file)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, findings := Load("f", data); s == nil && len(findings) == 0 {
			t.Error("refused without a finding")
		}
	})
}

// An export has the bounds of the model, and an import must be able to read them.
func TestEachBoundOfTheModelCanBeReadAgain(t *testing.T) {
	const template = "{version: 1, queues: {q: {message: M}}, " +
		"messages: {M: {key: n, fields: {n: {type: decimal, min: %s}}}}}"
	digits := strings.Repeat("7", maxNumberText-len("-0.e-999"))
	for _, bound := range []string{"1e-400", "-0." + digits + "e-999", "-777" + digits + "e999"} {
		for range 2 {
			s, findings := Load("f", fmt.Appendf(nil, template, bound))
			if s == nil {
				t.Fatal(findings)
			}
			bound = s.Messages[0].Fields[0].Min
		}
	}
}
