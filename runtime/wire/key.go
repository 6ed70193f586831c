package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	maxKey     = 200 // bytes
	keptPrefix = 135 // of a longer key, before "#" and its hash
)

func (m *Message[T]) key(c *Codec, q *Queue, v *T, tag, id string) (string, error) {
	key := make([]byte, 0, maxKey)
	format := m.KeyFormat
	if format == "" {
		key = append(key, q.Name...)
		if q.Discriminator != "" {
			key = appendEscaped(append(key, '/'), tag)
		}
	}
	for i := range max(len(m.Key), 1) {
		before := ":"
		if m.KeyFormat != "" {
			before, format, _ = strings.Cut(format, "{}")
		}
		key = append(key, before...)
		start := len(key)
		if len(m.Key) == 0 {
			key = appendEscaped(key, id)
		} else {
			key = appendEscaped(key, m.pick(c, keying, v, m.Key[i]))
		}
		if len(key) == start {
			return "", m.emptyKey(i)
		}
	}
	return shorten(append(key, format...)), nil
}

func (m *Message[T]) emptyKey(i int) error {
	if len(m.Key) == 0 {
		return &Error{Problem: "the key is $id, and the broker gave the message no id"}
	}
	return &Error{Path: m.Key[i].describe(), Problem: "is part of the key, and must not be empty"}
}

func appendEscaped[S string | []byte](key []byte, value S) []byte {
	const digits = "0123456789ABCDEF"
	for i := range len(value) {
		switch b := value[i]; {
		case 'a' <= b && b <= 'z', 'A' <= b && b <= 'Z', '0' <= b && b <= '9', b == '-', b == '.', b == '_', b == '~':
			key = append(key, b)
		default:
			key = append(key, '%', digits[b>>4], digits[b&15])
		}
	}
	return key
}

// shorten hashes a key that is too long. It also hashes one that a key_format with a "#" has made
// to look hashed, which could otherwise equal the short form of another.
func shorten(key []byte) string {
	if len(key) < maxKey || len(key) == maxKey && key[keptPrefix] != '#' {
		return string(key)
	}
	sum := sha256.Sum256(key)
	return string(hex.AppendEncode(append(key[:keptPrefix], '#'), sum[:]))
}
