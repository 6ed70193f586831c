package export

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/qgen-go/qgen/generator/internal/gocode"
	"github.com/qgen-go/qgen/generator/internal/payload"
	"github.com/qgen-go/qgen/generator/internal/sample"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/internal/duration"
	"github.com/qgen-go/qgen/internal/escape"
	"github.com/qgen-go/qgen/templates"
)

// Markdown returns a page for the reviewers of a spec.
func Markdown(s *spec.Spec) ([]byte, error) {
	var out bytes.Buffer
	err := templates.Markdown(&out, struct {
		*spec.Spec
		Mark string
	}{s, Mark}, map[string]any{
		"text": text, "code": code, "duration": duration.Format, "rules": gocode.Rules, "keyNames": keyNames, "names": names,
		"example": example, "timeline": timeline,
		"deadLetterQueue": (*spec.Queue).DeadLetterQueue,
	})
	return out.Bytes(), err
}

// markup is what could start formatting, HTML, a link or a block.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>&|~#!$@:]|^[-+=]|^[0-9]+[.)]|www\\.")

// text makes one line of plain text.
func text(s string) string {
	return markup.ReplaceAllStringFunc(escape.Unprintable(strings.Join(strings.Fields(s), " ")), func(m string) string {
		return m[:len(m)-1] + `\` + m[len(m)-1:]
	})
}

func code(v any) string {
	s := fmt.Sprint(v)
	if s == "" || strings.ContainsAny(s, "`|") || s != escape.Unprintable(s) {
		return text(fmt.Sprintf("%q", s))
	}
	return "`" + s + "`"
}

type exampleBody struct{ JSON, Key string }

// example returns a valid body, or nil if none was found.
func example(q *spec.Queue, r *spec.Route) *exampleBody {
	body := sample.Body(q, r.Message, r.AllTags()[0], nil)
	var pretty bytes.Buffer
	if _, id, err := payload.Check(q, body, "ID"); err == nil && json.Indent(&pretty, body, "", "  ") == nil {
		return &exampleBody{pretty.String(), id.Key}
	}
	return nil
}

type attempt struct{ Number, Delay, Elapsed string }

// timeline lists the attempts after the first, with runs of equal delays as one row.
func timeline(c *spec.Consumer) (rows []attempt) {
	b, elapsed, first := c.Backoff, time.Duration(0), 1
	b.Jitter = 0
	for n := 1; n <= c.MaxRetries; n++ {
		if elapsed += b.Delay(n); n < c.MaxRetries && b.Delay(n+1) == b.Delay(n) {
			continue
		}
		row := attempt{fmt.Sprint(n + 1), duration.Format(b.Delay(n)), duration.Format(elapsed)}
		if first < n {
			row.Number, row.Delay = fmt.Sprint(first+1, " to ", n+1), row.Delay+" each"
		}
		rows, first = append(rows, row), n+1
	}
	return rows
}
