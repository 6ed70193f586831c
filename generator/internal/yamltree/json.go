package yamltree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/qgen-go/qgen/generator/internal/finding"
)

// JSON is read by the YAML parser. This file covers where the two differ: JSON that the YAML parser
// refuses, and mistakes in JSON that it would explain in YAML's terms or take for a part of a value.

var (
	// jsonEscape matches a surrogate pair, or else a backslash with the character after it.
	jsonEscape      = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\.`)
	jsonStart       = regexp.MustCompile(`^\s*\{\s*"`)
	stringOrComment = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|//[^\n]*|/\*(?s:.*?)(?:\*/|$)`)
	stringOrComma   = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|,\s*[}\]]`)
)

// jsonAsYAML rewrites the parts of valid JSON that yaml.v3 refuses: tabs, "\/" and surrogate pairs.
func jsonAsYAML(text []byte) []byte {
	text = bytes.ReplaceAll(text, []byte("\t"), []byte(" "))
	return jsonEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
		isSurrogatePair := len(escape) > 2
		if escape[1] != '/' && !isSurrogatePair {
			return escape
		}
		var char string
		if err := json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &char); err != nil {
			return escape
		}
		return []byte(char)
	})
}

// asStrictJSON returns text with spaces in place of its comments and trailing commas. It also returns
// the offset of the first comment, or -1.
func asStrictJSON(text []byte) (strict []byte, firstComment int) {
	strict = bytes.Clone(text)
	firstComment = -1
	for _, match := range stringOrComment.FindAllIndex(text, -1) {
		start, end := match[0], match[1]
		inURL := start > 0 && text[start-1] == ':' && text[start+1] == '/'
		if text[start] == '"' || inURL {
			continue
		}
		if firstComment < 0 {
			firstComment = start
		}
		copy(strict[start:end], bytes.Repeat([]byte(" "), end-start))
	}

	for _, match := range stringOrComma.FindAllIndex(strict, -1) {
		if strict[match[0]] == ',' {
			strict[match[0]] = ' '
		}
	}
	return strict, firstComment
}

// reportJSONError reports what is wrong with a text that is meant to be JSON and is not, and returns
// whether it reported anything. A text that is valid YAML and has no JSON-style comment is accepted.
func (r *Reader) reportJSONError(text []byte, validYAML bool) bool {
	trimmed := bytes.TrimSpace(text)
	if !bytes.HasPrefix(trimmed, []byte("{")) && !bytes.HasPrefix(trimmed, []byte("/")) {
		return false
	}
	strict, firstComment := asStrictJSON(text)
	if !jsonStart.Match(strict) {
		return false
	}

	err := json.Unmarshal(strict, new(json.RawMessage))
	if firstComment >= 0 && (err == nil || !validYAML) {
		r.errorf(finding.PosOf(text, firstComment), "JSON has no comments; remove this one and any others")
		return true
	}
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	if validYAML || !isSyntax {
		return false
	}
	r.errorf(finding.PosOf(text, max(int(syntax.Offset)-1, 0)),
		"not valid JSON: %v; check the commas, quotes and brackets before this place", err)
	return true
}
