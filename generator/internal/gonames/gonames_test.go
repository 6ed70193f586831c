package gonames_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/generator/internal/gonames"
	"github.com/qgen-go/qgen/generator/internal/spec"
)

// Users' code depends on these names, so none of them may change.
func TestPascal(t *testing.T) {
	for name, want := range map[string]string{
		"order_id":    "OrderID",
		"messageId":   "MessageID",
		"userIDs":     "UserIDs",
		"image-urls":  "ImageURLs",
		"HTTPServer":  "HTTPServer",
		"sku":         "SKU",
		"EUR":         "EUR",
		"PAID":        "Paid",
		"IN_PROGRESS": "InProgress",
		"GPL-3.0":     "GPL30",
		"élan":        "Élan",
		"*":           "",
	} {
		if got := gonames.Pascal(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestOnlyCheckAppliesTheRulesOfGo(t *testing.T) {
	const valid = `
version: 1
package: shop
types: {E: {enum: [a, b]}}
messages: {M: {key: id, fields: {id: int64, other: E}}}
queues: {q: {message: M}}
`
	for _, tc := range []struct{ from, to, want string }{
		{"shop", "func", `3:10: "func" cannot be the name of a Go package`},
		{"other", "ID", "both need the Go name ID"},
		{"other", "validate", "which is that of a generated method"},
		{"other", "2fa", `no exported Go name follows from the field "2fa"`},
		{"[a, b]", "[a, {value: b, go_name: EA}]", "both need the Go name EA"},
		{"{q: {", "{q: {go_name: q, ", "6:23: go_name must be an exported Go name"},
	} {
		text := []byte(strings.Replace(valid, tc.from, tc.to, 1))
		if s, findings := spec.Load("f", text); s == nil {
			t.Errorf("%s: the loader alone refuses it: %v", tc.to, findings)
		}
		s, findings := spec.Load("f", text, gonames.Check)
		if s != nil || len(findings) != 1 || !strings.Contains(fmt.Sprint(findings), tc.want) {
			t.Errorf("%s: got %v, want %s", tc.to, findings, tc.want)
		}
	}
}
