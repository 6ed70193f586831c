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

// A reply is the result of a statement. A blob in a row is an array that holds its index in blobs or,
// from an earlier loader, its hex.
type reply struct {
	Names   []string `json:"names"`
	Rows    [][]any  `json:"rows"`
	Changes int64    `json:"changes"`
	LastID  int64    `json:"lastId"`

	blobs js.Value // an array of ArrayBuffers, each of which is copied only when its row is read
}

func (r reply) LastInsertId() (int64, error) { return r.LastID, nil }
func (r reply) RowsAffected() (int64, error) { return r.Changes, nil }

// decode reads the loader's answer: JSON, or an object with that text and the blobs.
func decode(answer js.Value) (reply, error) {
	var r reply
	text := answer
	if answer.Type() != js.TypeString {
		text, r.blobs = answer.Get("text"), answer.Get("blobs")
	}
	err := json.Unmarshal([]byte(text.String()), &r)
	return r, err
}

func (r reply) value(cell any) (driver.Value, error) {
	switch v := cell.(type) {
	case []any:
		if index, apart := v[0].(float64); apart {
			return fromJS(js.Global().Get("Uint8Array").New(r.blobs.Index(int(index)))), nil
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
