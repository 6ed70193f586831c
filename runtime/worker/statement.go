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
	"time"
	"unicode/utf8"
)

// A statement crosses to JavaScript as JSON. An argument is null, a number, a string, or a blob as
// an array that holds its hex.
type statement struct {
	SQL    string `json:"sql"`
	Args   []any  `json:"args"`
	writes bool
}

// bind readies a query for JavaScript, whose numbers are floats: 42 would land in a text column as
// 42.0, and 2^53+1 would be rounded. So an integer goes as a string, and its ? becomes (?+0).
func bind(query string, args []driver.NamedValue) (statement, error) {
	s, integer := statement{Args: make([]any, len(args))}, make([]bool, len(args)+1)
	for i, arg := range args {
		s.Args[i] = arg.Value
		switch v := arg.Value.(type) {
		case int64:
			s.Args[i], integer[i+1] = strconv.FormatInt(v, 10), true
		case bool:
			s.Args[i], integer[i+1] = map[bool]string{false: "0", true: "1"}[v], true
		case []byte:
			if s.Args[i] = nil; v != nil {
				s.Args[i] = []string{hex.EncodeToString(v)}
			}
		case time.Time:
			s.Args[i] = v.Format("2006-01-02 15:04:05.999999999-07:00") // as package sqlite writes it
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
	for query != "" {
		token := nextToken(query)
		query = query[len(token):]
		switch word := strings.ToUpper(token); {
		case token[0] == '?':
			n, err := strconv.Atoi(token[1:])
			if err != nil {
				n = highest + 1
			}
			if highest = max(highest, n); n < len(integer) && integer[n] {
				token = "(" + token + "+0)"
			}
		case first == "" && isWordByte(token[0]):
			first, s.writes = word, word != "SELECT" && word != "VALUES" && word != "WITH"
		case word == "INTO" || word == "UPDATE" || word == "DELETE":
			s.writes = true
		}
		out.WriteString(token)
	}
	s.SQL = out.String()
	return s, nil
}

// nextToken returns the literal, comment, word or placeholder that starts query, or else one byte.
func nextToken(query string) string {
	for _, pair := range [][2]string{{"'", "'"}, {`"`, `"`}, {"`", "`"}, {"[", "]"}, {"--", "\n"}, {"/*", "*/"}} {
		if inside, ok := strings.CutPrefix(query, pair[0]); ok {
			_, after, _ := strings.Cut(inside, pair[1])
			return query[:len(query)-len(after)]
		}
	}
	end := 1
	for end < len(query) && (query[0] == '?' && '0' <= query[end] && query[end] <= '9' || isWordByte(query[0]) && isWordByte(query[end])) {
		end++
	}
	return query[:end]
}

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c >= utf8.RuneSelf
}

func encode(statements []statement) string {
	text, _ := json.Marshal(statements) // bind has checked each argument
	return string(text)
}

type reply struct {
	Names   []string `json:"names"`
	Rows    [][]any  `json:"rows"`
	Changes int64    `json:"changes"`
	LastID  int64    `json:"lastId"`
}

func (r reply) LastInsertId() (int64, error) { return r.LastID, nil }
func (r reply) RowsAffected() (int64, error) { return r.Changes, nil }

func decode(text string) (r reply, err error) {
	err = json.Unmarshal([]byte(text), &r)
	return r, err
}

func value(v any) (driver.Value, error) {
	switch v := v.(type) {
	case []any:
		text, _ := v[0].(string)
		return hex.DecodeString(text)
	case float64:
		if math.Abs(v) >= 1<<53 {
			return nil, errors.New("has a number that JavaScript may have rounded; select it as CAST(… AS TEXT)")
		}
		if v == math.Trunc(v) {
			return int64(v), nil
		}
	}
	return v, nil
}
