//go:build js && wasm

package worker

import (
	"database/sql/driver"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"syscall/js"
)

// A reply is the result of a statement, as the loader reports it. A blob in a row is an array of one element.
// That element is the blob's index in blobs or, from the first release's loader, its bytes in hex.
type reply struct {
	Names   []string `json:"names"`
	Rows    [][]any  `json:"rows"`
	Changes int64    `json:"changes"`
	LastID  int64    `json:"lastId"`

	blobs js.Value // an array of ArrayBuffers, each of which is copied only when its row is read
}

// LastInsertId implements [driver.Result].
func (r reply) LastInsertId() (int64, error) { return r.LastID, nil }

// RowsAffected implements [driver.Result].
func (r reply) RowsAffected() (int64, error) { return r.Changes, nil }

// decode reads the loader's answer, which is either a JSON text, or an object with that text and the blobs.
func decode(answer js.Value) (reply, error) {
	var r reply
	text := answer
	if answer.Type() != js.TypeString {
		text = answer.Get("text")
		r.blobs = answer.Get("blobs")
	}
	err := json.Unmarshal([]byte(text.String()), &r)
	return r, err
}

// value converts a cell of a row to what package database/sql expects.
func (r reply) value(cell any) (driver.Value, error) {
	switch v := cell.(type) {
	case []any:
		if index, isIndex := v[0].(float64); isIndex {
			buffer := r.blobs.Index(int(index))
			return fromJS(js.Global().Get("Uint8Array").New(buffer)), nil
		}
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
	return cell, nil
}
