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

// This file tests the decoder against an oracle: validSample, which states the rules of the type sample a
// second time, with only the standard library.

// members returns the members of a JSON object. It reports false for any other value, and if a name repeats.
func members(raw json.RawMessage) (map[string]json.RawMessage, bool) {
	dec := json.NewDecoder(bytes.NewReader(raw))
	if open, _ := dec.Token(); open != json.Delim('{') {
		return nil, false
	}

	all := map[string]json.RawMessage{}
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

// as returns a check that a JSON value is a T, is not null, and satisfies rule.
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
	timestampRule = regexp.MustCompile(
		`^(.{10})[Tt]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9}0*)?([Zz]|[-+]([01]\d|2[0-3]):[0-5]\d)$`)
	surrogate = regexp.MustCompile(`\\u[dD][89a-fA-F]`)
)

func validDate(s string) bool {
	m := dateRule.FindStringSubmatch(s)
	if m == nil {
		return false
	}
	year, _ := strconv.Atoi(m[1])
	month, _ := strconv.Atoi(m[2])
	day, _ := strconv.Atoi(m[3])
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) == s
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
		"at": as(func(s string) bool {
			m := timestampRule.FindStringSubmatch(s)
			return m != nil && validDate(m[1])
		}),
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

// optionalFields names each field of sample but id.
const optionalFields = "name count ratio flag price uuid at day color blob raw children labels next"

// checkDecoder checks that the decoder and the oracle agree on a body, and that a valid body keeps its
// identity when it is encoded again. It reports whether the body was accepted.
func checkDecoder(t *testing.T, body string) bool {
	m := message("id", optionalFields)
	v, id, err := decode(queue, m, body)

	// The oracle cannot see half of a surrogate pair, and has no limits on size and depth.
	isLarge := len(body) >= 20_000
	mayBeTooDeep := strings.Count(body, "[")+strings.Count(body, "{") > 100
	if !surrogate.MatchString(body) && !isLarge && !mayBeTooDeep {
		want := json.Valid([]byte(body)) && utf8.ValidString(body) && validSample([]byte(body))
		if want != (err == nil) {
			t.Fatalf("%q: valid is %v, but the error is %v", body, want, err)
		}
	}
	if err != nil || isLarge {
		return false
	}

	again, err := m.Encode(queue, v)
	if err != nil {
		t.Fatalf("%q cannot be sent again: %v", body, err)
	}
	_, idAgain, err := decode(queue, m, string(again))
	if err != nil || idAgain.Key != id.Key || wire.Conflict(idAgain.Fingerprint, id.Fingerprint) ||
		m.ShortForm(queue, again) != m.ShortForm(queue, []byte(body)) {
		t.Fatalf("%q became %q, with %v in place of %v: %v", body, again, idAgain, id, err)
	}

	// A short form of other values makes CheckConflict search through the readings of the whole body.
	_, other, _ := decode(queue, m, `{"id":1,"name":"never in a body"}`)
	if len(body) < 200 && m.CheckConflict(queue, []byte(body), id.Fingerprint, other.Fingerprint) == nil {
		t.Fatalf("%q has no conflict with another message", body)
	}
	return true
}

// validValues has valid values for each field of sample.
var validValues = map[string][]string{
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

func pick(random *rand.Rand, from []string) string { return from[random.IntN(len(from))] }

// randomBody returns a body for sample that is valid, or nearly valid.
func randomBody(random *rand.Rand) string {
	body := `{"id":` + pick(random, validValues["id"])

	// Some bodies have so many members that the decoder uses a map to find a name that repeats.
	if random.IntN(8) == 7 {
		for i := range 20 {
			number := i
			if random.IntN(20) == 19 {
				number++ // This is probably the name of the next member too.
			}
			body += fmt.Sprintf(`,"x%d":0`, number)
		}
	}

	names := strings.Fields(optionalFields)
	for range 1 + random.IntN(2) {
		name := pick(random, names)
		valueOf := name
		if random.IntN(8) == 0 {
			valueOf = pick(random, names)
		}
		body += fmt.Sprintf(`, %q: %s`, name, maybeChange(random, pick(random, validValues[valueOf])))
	}
	return body + "}"
}

// maybeChange may insert, replace or delete one byte of a value.
func maybeChange(random *rand.Rand, value string) string {
	i := random.IntN(2 * len(value))
	if i >= len(value) {
		return value
	}

	const alphabet = `0123456789-+.,:eETZaf"\! []{}=`
	letter := random.IntN(len(alphabet))
	inserted := alphabet[letter : letter+random.IntN(2)]
	deleted := random.IntN(2)
	return value[:i] + inserted + value[i+deleted:]
}

func TestDecoderAgreesWithTheRules(t *testing.T) {
	const runs = 30_000
	random := rand.New(rand.NewPCG(1, 2))
	accepted := 0
	for range runs {
		if checkDecoder(t, randomBody(random)) {
			accepted++
		}
	}
	if accepted < runs/5 || accepted > runs*4/5 {
		t.Errorf("%d of %d bodies were valid, which leaves too few valid or too few invalid ones", accepted, runs)
	}
}

func FuzzDecode(f *testing.F) {
	for name, samples := range validValues {
		for _, value := range samples {
			f.Add(fmt.Sprintf(`{"id":1,%q:%s}`, name, value))
		}
	}
	f.Fuzz(func(t *testing.T, body string) { checkDecoder(t, body) })
}
