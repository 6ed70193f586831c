package wire

import (
	"encoding/binary"
	"encoding/hex"
	"time"
)

// NewestWins holds a queue's newest_wins. Of the messages about one entity, one whose version is lower
// than that of a message that has been handled is stale.
type NewestWins struct {
	By      []Scalar // the fields that name the entity
	Version Path     // a field that is an integer or a timestamp
}

func hasNewestWins(q *Queue) bool { return q.NewestWins != nil }

// checkEntity returns the error that the consumer of q would give for the entity of body, or nil.
func (q *Queue) checkEntity(body []byte) error {
	if q.NewestWins == nil {
		return nil
	}
	_, err := q.readScalars(body, q.NewestWins.By, byOfNewestWins)
	return err
}

const byOfNewestWins = "the entity of newest_wins"

// read returns the entity and the version of the message that c has decoded.
func (n *NewestWins) read(c *Codec) (entity, version string, err error) {
	entity, err = c.joinScalars(n.By, byOfNewestWins)
	if err != nil {
		return "", "", err
	}
	if !c.seek(n.Version) {
		return "", "", c.err
	}

	// Decoding has checked the field's type, so the kind of its token tells an integer from a timestamp.
	if c.tokens[c.at].kind == kindNumber {
		var number int64
		codeInt(c, &number, 64)
		version = formatVersion(number, 0)
	} else {
		var t time.Time
		timestamp{}.Code(c, &t)
		version = formatVersion(t.Unix(), t.Nanosecond())
	}
	if c.err != nil {
		return "", "", c.err
	}
	return entity, version, nil
}

// formatVersion returns 24 hex digits that sort as their values do. The result is stored, so its format
// must never change.
func formatVersion(whole int64, nanoseconds int) string {
	var raw [12]byte
	binary.BigEndian.PutUint64(raw[:], uint64(whole)^(1<<63)) // Flipping the sign bit puts negative values first.
	binary.BigEndian.PutUint32(raw[8:], uint32(nanoseconds))
	return hex.EncodeToString(raw[:])
}
