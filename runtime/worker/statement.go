//go:build js && wasm

package worker

import (
	"database/sql/driver"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"syscall/js"
	"time"
	"unicode/utf8"

	"github.com/qgen-go/qgen/runtime/internal/sqltext"
)

// A statement is ready for the loader. Its text is kept in JavaScript, so that the statements which a
// transaction collects take no Wasm memory. That never shrinks.
type statement struct {
	text   js.Value // JSON with the members sql and args
	writes bool
}

// A blob is an argument that crosses to JavaScript as an array that holds its hex. Any other
// argument is null, a number or a string.
type blob []byte

func (b blob) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, b), nil }

// bind readies a query for JavaScript, whose numbers are floats: 42 would land in a text column as
// 42.0, and 2^53+1 would be rounded. So an integer goes as a string, and its ? becomes (?+0).
func bind(query string, args []driver.NamedValue) (statement, error) {
	var s statement
	values, integer := make([]any, len(args)), make([]bool, len(args)+1)
	for i, arg := range args {
		values[i] = arg.Value
		switch v := arg.Value.(type) {
		case int64:
			values[i], integer[i+1] = strconv.FormatInt(v, 10), true
		case bool:
			values[i], integer[i+1] = map[bool]string{false: "0", true: "1"}[v], true
		case []byte:
			values[i] = nil
			if v != nil {
				values[i] = []blob{v}
			}
		case time.Time:
			values[i] = v.Format("2006-01-02 15:04:05.999999999-07:00") // as package sqlite writes it
		case float64:
			if math.IsNaN(v) || math.IsInf(v, 0) {
				return s, fmt.Errorf("worker: argument %d is not a finite number", i+1)
			}
		case string:
			if !utf8.ValidString(v) {
				return s, fmt.Errorf("worker: argument %d is not UTF-8; pass it as []byte", i+1)
			}
		}
		if arg.Name != "" {
			return s, errors.New("worker: Cloudflare has no named arguments; use ? or ?1")
		}
	}

	var out strings.Builder
	first, highest := "", 0
	for kind, token := range (sqltext.Syntax{Brackets: true}).Tokens(query) {
		switch word := strings.ToUpper(token); {
		case token[0] == '?':
			n, err := strconv.Atoi(token[1:])
			if err != nil {
				n = highest + 1
			}
			if highest = max(highest, n); n < len(integer) && integer[n] {
				token = "(" + token + "+0)"
			}
		case first == "" && kind == sqltext.Word:
			first, s.writes = word, word != "SELECT" && word != "VALUES" && word != "WITH"
		case word == "INTO" || word == "UPDATE" || word == "DELETE":
			s.writes = true
		}
		out.WriteString(token)
	}
	text, err := json.Marshal(struct {
		SQL  string `json:"sql"`
		Args []any  `json:"args"`
	}{out.String(), values})
	s.text = js.ValueOf(string(text))
	return s, err
}

// encode returns a JavaScript string with the JSON array of statements, of which there is at least one.
func encode(statements []statement) js.Value {
	var parts []any
	for _, s := range statements {
		parts = append(parts, ",", s.text)
	}
	parts[0] = "["
	return js.ValueOf(append(parts, "]")).Call("join", "")
}
