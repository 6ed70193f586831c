package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/textfile"
)

// MaxSize is the size of the largest spec, in bytes.
const MaxSize = 4 << 20

// parse returns the one YAML document in data, or nil after a finding.
func (l *loader) parse(data []byte) *yaml.Node {
	if len(data) > MaxSize {
		l.errorf(Pos{}, "the %s is larger than the limit of %d MiB; split it", l.what, MaxSize>>20)
		return nil
	}
	text := textfile.Decode(data)
	if !l.checkText(text) {
		return nil
	}
	isJSON := json.Valid(text)
	if isJSON {
		text = jsonAsYAML(text)
	}
	docs, err := documents(text)
	if !isJSON && l.reportJSONFault(text, err == nil) {
		return nil
	}
	switch {
	case err != nil:
		l.syntaxError(text, err)
	case len(docs) == 0:
		l.errorf(Pos{}, "the %s is empty; `qgen init` writes a spec to start from", l.what)
	case len(docs) > 1:
		l.errorf(posOf(docs[1]), "a second YAML document starts here; qgen reads one, so remove the `---` or split the file")
	default:
		return docs[0].Content[0]
	}
	return nil
}

// checkText finds the faults for which yaml.v3 gives no position.
func (l *loader) checkText(text []byte) bool {
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case r == utf8.RuneError && size == 1:
			l.errorf(finding.PosOf(text, i), "the byte 0x%02X is not UTF-8; save the file as UTF-8", text[i])
			return false
		case unicode.IsControl(r) && !unicode.Is(unicode.White_Space, r):
			l.errorf(finding.PosOf(text, i), "YAML does not allow the control character %U; remove it, or save the file as UTF-8", r)
			return false
		}
		i += size
	}
	return true
}

var jsonEscape = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\.`)

// jsonAsYAML respells the little of JSON that yaml.v3 refuses: tabs, "\/" and surrogate pairs.
func jsonAsYAML(text []byte) []byte {
	return jsonEscape.ReplaceAllFunc(bytes.ReplaceAll(text, []byte("\t"), []byte(" ")), func(escape []byte) []byte {
		var s string
		if (escape[1] == '/' || len(escape) > 2) && json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &s) == nil {
			return []byte(s)
		}
		return escape
	})
}

// documents returns the documents of text that are not empty.
func documents(text []byte) (docs []*yaml.Node, err error) {
	for dec := yaml.NewDecoder(bytes.NewReader(text)); ; {
		doc := new(yaml.Node)
		if err := dec.Decode(doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, err
		}
		if root := doc.Content[0]; root.Tag != "!!null" || root.Value != "" {
			docs = append(docs, doc)
		}
	}
}

var errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxError reports err at the first line that brings it about. The line in yaml.v3's own
// message is often that of the enclosing block, or missing.
func (l *loader) syntaxError(text []byte, err error) {
	var ends []int
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	n := sort.Search(len(ends)-1, func(n int) bool {
		_, partErr := documents(text[:ends[n]])
		return partErr != nil && partErr.Error() == err.Error()
	})
	line := string(text[bytes.LastIndexByte(text[:ends[n]-1], '\n')+1 : ends[n]])
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	at, nbsp := Pos{Line: n + 1, Column: len(indent) + 1}, bytes.Index(text, []byte(":\u00a0"))

	switch problem := errorPrefix.ReplaceAllString(err.Error(), ""); {
	case strings.Contains(indent, "\t"):
		at.Column = strings.Index(indent, "\t") + 1
		l.errorf(at, "a tab in the indentation; YAML indents with spaces")
	case strings.HasPrefix(line, "```"):
		l.errorf(at, "this line is a Markdown code fence, and no YAML; remove it, and the one at the end")
	case strings.HasPrefix(line[len(indent):], "//"), strings.HasPrefix(line[len(indent):], "/*"):
		l.errorf(at, "a comment in YAML starts with #")
	case nbsp >= 0 && nbsp < ends[n]:
		l.errorf(finding.PosOf(text, nbsp+1), "a no-break space after the colon, as pasted from a page; YAML needs an ordinary space")
	case strings.Contains(problem, "max depth"):
		l.errorf(at, "the %s nests deeper than the limit of %d levels", l.what, l.maxDepth)
	case strings.Contains(line, "?") && strings.Contains(line, "{"):
		l.errorf(at, "not valid YAML: %s; quote a value that holds a `?`, and write an optional field as {type: string, optional: true}", problem)
	default:
		l.errorf(at, "not valid YAML: %s; check the indentation, and quote a value that holds any of `: # { } [ ] , * &`", problem)
	}
}

func posOf(n *yaml.Node) Pos { return Pos{Line: n.Line, Column: n.Column} }
