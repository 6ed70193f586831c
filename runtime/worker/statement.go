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

// A statement is a query with its arguments, ready for the loader. Its text is kept in JavaScript, so
// that the statements which a transaction buffers take no Wasm memory, which never shrinks.
type statement struct {
	text   js.Value // JSON with the members sql and args
	size   int      // of that text, in bytes
	writes bool     // whether it may change the database
	sends  bool     // whether it may put a message into an outbox
}

// A blob is an argument that crosses to JavaScript as an array that holds its hex. Any other
// argument is null, a number or a string.
type blob []byte

func (b blob) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, b), nil }

// bind returns the statement for a query and its arguments.
//
// JavaScript's numbers are floats: 42 would be stored in a text column as 42.0, and 2^53+1 would be
// rounded. So an integer is passed as a string, and its ? becomes (?+0), which SQLite turns back into one.
func bind(query string, args []driver.NamedValue) (statement, error) {
	values := make([]any, len(args))
	isInteger := make([]bool, len(args))
	for i, arg := range args {
		var err error
		values[i], isInteger[i], err = convertArg(arg.Value)
		if err != nil {
			return statement{}, fmt.Errorf("worker: argument %d %w", i+1, err)
		}
		if arg.Name != "" {
			return statement{}, errors.New("worker: Cloudflare has no named arguments; use ? or ?1")
		}
	}

	text, err := json.Marshal(struct {
		SQL  string `json:"sql"`
		Args []any  `json:"args"`
	}{SQL: castIntegers(query, isInteger), Args: values})
	if err != nil {
		return statement{}, err
	}
	s := statement{text: js.ValueOf(string(text)), size: len(text), writes: mayWrite(query)}
	s.sends = s.writes && strings.Contains(query, "qgen_messages")
	return s, nil
}

// convertArg returns an argument as it crosses to JavaScript. The text of its error continues a sentence
// that names the argument.
func convertArg(arg driver.Value) (value any, isInteger bool, _ error) {
	switch v := arg.(type) {
	case int64:
		return strconv.FormatInt(v, 10), true, nil
	case bool:
		if v {
			return "1", true, nil
		}
		return "0", true, nil
	case []byte:
		if v == nil {
			return nil, false, nil
		}
		return []blob{v}, false, nil
	case time.Time:
		return v.Format("2006-01-02 15:04:05.999999999-07:00"), false, nil // Package sqlite writes this format too.
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, false, errors.New("is not a finite number")
		}
	case string:
		if !utf8.ValidString(v) {
			return nil, false, errors.New("is not UTF-8; pass it as []byte")
		}
	}
	return arg, false, nil
}

// castIntegers replaces the placeholder of each integer argument with (?+0).
func castIntegers(query string, isInteger []bool) string {
	var out strings.Builder
	highest := 0
	for _, token := range sqltext.SQLite.Tokens(query) {
		if token[0] == '?' {
			n, err := strconv.Atoi(token[1:])
			if err != nil {
				n = highest + 1 // SQLite numbers a bare ? in this way.
			}
			highest = max(highest, n)
			if 1 <= n && n <= len(isInteger) && isInteger[n-1] {
				token = "(" + token + "+0)"
			}
		}
		out.WriteString(token)
	}
	return out.String()
}

// mayWrite reports whether a query may change the database.
func mayWrite(query string) bool {
	isFirstWord := true
	for kind, token := range sqltext.SQLite.Tokens(query) {
		if kind != sqltext.Word {
			continue
		}
		word := strings.ToUpper(token)
		if isFirstWord && word != "SELECT" && word != "VALUES" && word != "WITH" {
			return true
		}
		if word == "INTO" || word == "UPDATE" || word == "DELETE" { // These can follow a WITH.
			return true
		}
		isFirstWord = false
	}
	return false
}

// encode returns a JavaScript string with the JSON array of statements, of which there is at least one.
func encode(statements []statement) js.Value {
	var parts []any
	for _, s := range statements {
		parts = append(parts, ",", s.text)
	}
	parts[0] = "[" // in place of the first comma
	return js.ValueOf(append(parts, "]")).Call("join", "")
}
