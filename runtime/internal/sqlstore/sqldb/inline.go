package sqldb

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// Inline writes the arguments of a query into its text, if the dialect has [Dialect.InlinesArgs]. Otherwise it returns
// both as they are. It is for the reads that an idle process repeats.
//
// Each argument must be a string, an int or an int64, and each ? of the query must be a placeholder. A string becomes
// a hexadecimal literal, which needs no escapes, and means the same bytes under every setting of the session.
func (d *Dialect) Inline(query string, args ...any) (string, []any) {
	if !d.InlinesArgs {
		return query, args
	}
	var text []byte
	for _, arg := range args {
		var before string
		before, query, _ = strings.Cut(query, "?")
		text = append(text, before...)
		switch arg := arg.(type) {
		case string:
			text = append(text, "X'"...)
			text = append(hex.AppendEncode(text, []byte(arg)), '\'')
		case int:
			text = strconv.AppendInt(text, int64(arg), 10)
		case int64:
			text = strconv.AppendInt(text, arg, 10)
		default:
			panic(fmt.Sprintf("sqldb: cannot inline an argument of type %T", arg))
		}
	}
	return string(text) + query, nil
}
