package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"

	"github.com/qgen-go/qgen/generator/internal/finding"
)

// JSON is read by the YAML parser. This file finds the faults of a JSON file that it would explain
// in YAML's terms, or take for a part of a value.

var (
	jsonStart       = regexp.MustCompile(`^\s*\{\s*"`)
	stringOrComment = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|//[^\n]*|/\*(?s:.*?)(?:\*/|$)`)
	stringOrComma   = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|,\s*[}\]]`)
)

// asStrictJSON returns text with spaces for its comments and trailing commas, and the offset of the
// first comment, or -1.
func asStrictJSON(text []byte) (strict []byte, comment int) {
	strict, comment = bytes.Clone(text), -1
	for _, match := range stringOrComment.FindAllIndex(text, -1) {
		start, end := match[0], match[1]
		inURL := start > 0 && text[start-1] == ':' && text[start+1] == '/'
		if text[start] == '"' || inURL {
			continue
		}
		if comment < 0 {
			comment = start
		}
		copy(strict[start:end], bytes.Repeat([]byte(" "), end-start))
	}
	for _, match := range stringOrComma.FindAllIndex(strict, -1) {
		if strict[match[0]] == ',' {
			strict[match[0]] = ' '
		}
	}
	return strict, comment
}

// reportJSONFault reports what is wrong with a text that is meant to be JSON and is not, and returns
// whether it did. Without a comment, a text that is valid YAML has no fault.
func (l *loader) reportJSONFault(text []byte, validYAML bool) bool {
	if trimmed := bytes.TrimSpace(text); len(trimmed) == 0 || trimmed[0] != '{' && trimmed[0] != '/' {
		return false
	}
	strict, comment := asStrictJSON(text)
	if !jsonStart.Match(strict) {
		return false
	}
	err := json.Unmarshal(strict, new(json.RawMessage))
	if comment >= 0 && (err == nil || !validYAML) {
		l.errorf(finding.PosOf(text, comment), "JSON has no comments; remove this one and any others")
		return true
	}
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	if validYAML || !isSyntax {
		return false
	}
	l.errorf(finding.PosOf(text, max(int(syntax.Offset)-1, 0)),
		"not valid JSON: %v; check the commas, quotes and brackets before this place", err)
	return true
}
