package wire_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/qgen-go/qgen/runtime/wire"
)

// The oracle states the rules of sample a second time, with the standard library and none of
// package wire.

func members(raw json.RawMessage) (map[string]json.RawMessage, bool) {
	dec, all := json.NewDecoder(bytes.NewReader(raw)), map[string]json.RawMessage{}
	if open, _ := dec.Token(); open != json.Delim('{') {
		return nil, false
	}
	for dec.More() {
		name, _ := dec.Token()
		var value json.RawMessage
		if dec.Decode(&value) != nil || all[name.(string)] != nil {
			return nil, false
		}
		all[name.(string)] = value
	}
	return all, true
}

func as[T any](rule func(T) bool) func(json.RawMessage) bool {
	return func(raw json.RawMessage) bool {
		var v T
		return string(raw) != "null" && json.Unmarshal(raw, &v) == nil && rule(v)
	}
}

func anything[T any](T) bool { return true }

var (
	decimalRule   = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
	uuidRule      = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	dateRule      = regexp.MustCompile(`^(\d{4})-(\d\d)-(\d\d)$`)
	timestampRule = regexp.MustCompile(`^(.{10})[Tt]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9}0*)?([Zz]|[-+]([01]\d|2[0-3]):[0-5]\d)$`)
	surrogate     = regexp.MustCompile(`\\u[dD][89a-fA-F]`)
)

func validDate(s string) bool {
	m := dateRule.FindStringSubmatch(s)
	if m == nil {
		return false
	}
	n := func(i int) int { n, _ := strconv.Atoi(m[i]); return n }
	return time.Date(n(1), time.Month(n(2)), n(3), 0, 0, 0, 0, time.UTC).Format(time.DateOnly) == s
}

func validSample(raw json.RawMessage) bool {
	all, ok := members(raw)
	ok = ok && as(anything[int64])(all["id"])
	for name, rule := range map[string]func(json.RawMessage) bool{
		"name":  as(func(s string) bool { return utf8.RuneCountInString(s) <= 300 && !strings.Contains(s, "!") }),
		"count": as(func(n int32) bool { return n >= 0 }),
		"ratio": as(func(f float64) bool { return f <= 1e30 }),
		"flag":  as(anything[bool]),
		"uuid":  as(uuidRule.MatchString),
		"day":   as(validDate),
		"color": as(func(s string) bool { return s == "red" }),
		"next":  validSample,
		"price": as(func(s string) bool {
			if !decimalRule.MatchString(s) {
				return false
			}
			r, _ := new(big.Rat).SetString(s)
			return r.Cmp(big.NewRat(-21, 2)) >= 0 && r.Cmp(big.NewRat(100, 1)) <= 0
		}),
		"at": as(func(s string) bool { m := timestampRule.FindStringSubmatch(s); return m != nil && validDate(m[1]) }),
		"blob": as(func(s string) bool {
			b, err := base64.StdEncoding.DecodeString(s)
			return err == nil && len(b) <= 3 && len(s) == base64.StdEncoding.EncodedLen(len(b))
		}),
		"children": as(func(items []json.RawMessage) bool {
			return len(items) == 0 || len(items) <= 2 && validSample(items[0]) && validSample(items[len(items)-1])
		}),
		"labels": func(raw json.RawMessage) bool {
			labels, ok := members(raw)
			for _, value := range labels {
				ok = ok && as(anything[int64])(value)
			}
			return ok
		},
	} {
		ok = ok && (all[name] == nil || string(all[name]) == "null" || rule(all[name]))
	}
	return ok
}

// agree holds the decoder to the oracle, and what it accepts to a round trip. It reports whether
// the body was accepted.
func agree(t *testing.T, body string) bool {
	m := message("id", "name count ratio flag price uuid at day color blob raw children labels next")
	v, id, err := decode(queue, m, body)
	// The oracle is blind to half a surrogate pair, and has no limits.
	if !surrogate.MatchString(body) && len(body) < 20_000 && strings.Count(body, "[")+strings.Count(body, "{") <= 100 {
		if want := json.Valid([]byte(body)) && utf8.ValidString(body) && validSample([]byte(body)); want != (err == nil) {
			t.Fatalf("%q: valid is %v, but the error is %v", body, want, err)
		}
	}
	if err != nil || len(body) >= 20_000 {
		return false
	}
	again, err := m.Encode(queue, v)
	if err != nil {
		t.Fatalf("%q cannot be sent again: %v", body, err)
	}
	_, id2, err := decode(queue, m, string(again))
	if err != nil || id2.Key != id.Key || wire.Conflict(id2.Fingerprint, id.Fingerprint) ||
		m.ShortForm(queue, again) != m.ShortForm(queue, []byte(body)) {
		t.Fatalf("%q became %q, with %v in place of %v: %v", body, again, id2, id, err)
	}
	// A claim of the first release for other values makes the search read the whole body.
	_, other, _ := decode(queue, m, `{"id":1,"name":"never in a body"}`)
	if len(body) < 200 && m.CheckConflict(queue, []byte(body), id.Fingerprint, other.Fingerprint) == nil {
		t.Fatalf("%q has no conflict with another message", body)
	}
	return true
}

var values = map[string][]string{
	"id":       {`0`, `-0`, `9223372036854775807`, `-9223372036854775808`},
	"name":     {`""`, `"é\u00e9\n\/"`, `"\ud83d\ude00"`, `"` + strings.Repeat("é", 300) + `"`},
	"count":    {`0`, `2147483647`},
	"ratio":    {`1e30`, `-1.5E-7`, `-1e308`},
	"flag":     {`true`, `false`},
	"price":    {`"-10.50"`, `"100.0"`, `"0.001"`, `"-9"`, `"99.99"`},
	"uuid":     {`"123e4567-E89B-12d3-a456-426614174000"`},
	"at":       {`"2024-02-29T23:59:59Z"`, `"0000-01-01t00:00:00.1234567890-23:59"`},
	"day":      {`"2024-02-29"`, `"9999-12-31"`},
	"color":    {`"red"`},
	"blob":     {`""`, `"/w=="`, `"AAAA"`},
	"raw":      {`{"a":1,"a":[null, 1e999]}`, `null`},
	"children": {`[]`, `[{"id":1}, {"id":2,"flag":null}]`},
	"labels":   {`{}`, `{"a":1,"b":2}`},
	"next":     {`{"id":1,"next":{"id":2}}`},
}

func TestDecoderAgreesWithTheRules(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := strings.Fields("name count ratio flag price uuid at day color blob raw children labels next")
	accepted := 0
	const runs = 30_000
	for range runs {
		pick := func(name string) string { return values[name][random.IntN(len(values[name]))] }
		body := `{"id":` + pick("id")
		for i := range random.IntN(8) / 7 * 20 { // enough members for the other way of finding repeats
			body += fmt.Sprintf(`,"x%d":0`, i+random.IntN(20)/19)
		}
		for range 1 + random.IntN(2) {
			name := names[random.IntN(len(names))]
			from := name
			if random.IntN(8) == 0 {
				from = names[random.IntN(len(names))]
			}
			value := pick(from)
			if i := random.IntN(2 * len(value)); i < len(value) {
				const alphabet = `0123456789-+.,:eETZaf"\! []{}=`
				value = value[:i] + alphabet[random.IntN(len(alphabet)):][:random.IntN(2)] + value[i+random.IntN(2):]
			}
			body += fmt.Sprintf(`, %q: %s`, name, value)
		}
		if agree(t, body+"}") {
			accepted++
		}
	}
	if accepted < runs/5 || accepted > runs*4/5 {
		t.Errorf("%d of %d bodies were valid, which tests one side too little", accepted, runs)
	}
}

func FuzzDecode(f *testing.F) {
	for name, samples := range values {
		for _, value := range samples {
			f.Add(fmt.Sprintf(`{"id":1,%q:%s}`, name, value))
		}
	}
	f.Fuzz(func(t *testing.T, body string) { agree(t, body) })
}
