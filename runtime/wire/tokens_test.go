package wire

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"
)

// syntaxSamples are texts that are JSON, or nearly JSON.
var syntaxSamples = []string{
	``, ` `, `{}`, ` [ ] `, `{"a":[1,-0.5e+3,true,false,null,"\u00e9\n\/"],"b":{}}`, `0`, `"`, "{}\x00",
	`[1,]`, `{"a":1,}`, `{"a"}`, `{1:1}`, `[}`, `{]`, `[1 2]`, `1 2`,
	`01`, `-`, `1.`, `.1`, `1e`, `1e+`, `+1`, `tru`, `nul`, `truee`,
	`"\u12"`, `"\u12g4"`, `"\x"`, "\"\t\"", "\"\x7f\xff\"", `"\`,
}

// checkSyntax checks that the scanner accepts a body if and only if encoding/json does.
func checkSyntax(t *testing.T, body []byte) {
	tokens, err := tokenize(nil, body, len(body))
	if want := json.Valid(body) && utf8.Valid(body); (err == nil) != want {
		t.Fatalf("%q: got %v, and its validity is %v", body, err, want)
	}
	if err == nil && !bytes.Equal(body[tokens[0].start:tokens[0].end], bytes.Trim(body, " \t\r\n")) {
		t.Fatalf("%q: the first token is %+v", body, tokens[0])
	}
}

func TestScannerAgreesWithEncodingJSONAfterEachChangeOfOneByte(t *testing.T) {
	for _, text := range syntaxSamples {
		checkSyntax(t, []byte(text))
		for i := range len(text) {
			checkSyntax(t, []byte(text[:i]+text[i+1:]))
			for b := range 256 {
				checkSyntax(t, []byte(text[:i]+string([]byte{byte(b)})+text[i+1:]))
			}
		}
	}
}

func TestTooDeepABodyIsReportedAtItsOffset(t *testing.T) {
	if _, err := tokenize(nil, []byte("[[[]]]"), 2); err == nil || err.Offset != 2 {
		t.Errorf("got %+v for a body that is too deep", err)
	}
}

func FuzzTokenize(f *testing.F) {
	for _, text := range syntaxSamples {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, body []byte) { checkSyntax(t, body[:min(len(body), 5000)]) })
}
