package gocode

import (
	"strconv"
	"strings"
	"time"

	"github.com/dave/jennifer/jen"

	"github.com/qgen-go/qgen/internal/escape"
)

// This file holds the small pieces of Go syntax that the other files build on.

// runtimeName refers to a name in package runtime.
func runtimeName(name string) *jen.Statement { return jen.Qual(runtimePath, name) }

// wireName refers to a name in package wire.
func wireName(name string) *jen.Statement { return jen.Qual(wirePath, name) }

func contextParam() jen.Code { return jen.Id("ctx").Qual("context", "Context") }

// declare starts a top-level declaration with its doc comment.
func declare(f *jen.File, paragraphs ...string) *jen.Statement {
	return f.Line().Add(comment(paragraphs...))
}

// comment returns paragraphs as line comments, each followed by a new line. It is safe for any text
// from a spec: no line can become a directive or end the comment.
func comment(paragraphs ...string) *jen.Statement {
	s := jen.Null()
	started := false
	needsBlankLine := false
	for line := range strings.Lines(strings.Join(paragraphs, "\n\n")) {
		words := strings.Fields(line)
		if len(words) == 0 {
			needsBlankLine = started
			continue
		}
		if needsBlankLine {
			s.Comment("//").Line()
			needsBlankLine = false
		}
		for _, text := range wrap(words) {
			if strings.HasPrefix(text, "+build") {
				text = `\` + text
			}
			s.Comment("// " + escape.Unprintable(text)).Line()
		}
		started = true
	}
	return s
}

// wrap joins words into lines of a comment's width.
func wrap(words []string) []string {
	const width = 96
	var lines []string
	start := 0
	length := 0
	for i, word := range words {
		if length+len(word)+1 > width && i > start {
			lines = append(lines, strings.Join(words[start:i], " "))
			start = i
			length = 0
		}
		length += len(word) + 1
	}
	return append(lines, strings.Join(words[start:], " "))
}

// joinWords lists items as a sentence does: "a, b and c".
func joinWords(items []string, conjunction string) string {
	last := len(items) - 1
	if last == 0 {
		return items[0]
	}
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}

// multilineValues is the body of a composite literal, with one item on each line.
func multilineValues(items ...jen.Code) *jen.Statement {
	return jen.Custom(jen.Options{Open: "{", Close: "}", Separator: ",", Multi: true}, items...)
}

// multilineCall is the arguments of a call, with one on each line.
func multilineCall(args ...jen.Code) *jen.Statement {
	return jen.Custom(jen.Options{Open: "(", Close: ")", Separator: ",", Multi: true}, args...)
}

// keyed is "name: value" in a struct literal.
func keyed(name string, value jen.Code) jen.Code { return jen.Id(name).Op(":").Add(value) }

// stringValues is {"a", "b"}, for where the type of a slice can be left out.
func stringValues(values []string) jen.Code {
	var items []jen.Code
	for _, v := range values {
		items = append(items, jen.Lit(v))
	}
	return jen.Values(items...)
}

var timeUnits = []struct {
	name string
	size time.Duration
}{
	{"Hour", time.Hour},
	{"Minute", time.Minute},
	{"Second", time.Second},
	{"Millisecond", time.Millisecond},
	{"Microsecond", time.Microsecond},
	{"Nanosecond", time.Nanosecond},
}

// durationValue writes d in the largest unit that divides it, such as 90 * time.Second.
func durationValue(d time.Duration) jen.Code {
	for _, unit := range timeUnits {
		if d == unit.size {
			return jen.Qual("time", unit.name)
		}
		if d != 0 && d%unit.size == 0 {
			count := strconv.FormatInt(int64(d/unit.size), 10)
			return jen.Id(count).Op("*").Qual("time", unit.name)
		}
	}
	return jen.Lit(0)
}
