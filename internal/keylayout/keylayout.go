// Package keylayout is the one place that knows how a message's key is put together, as
// docs/formats.md describes it. The runtime makes keys with it, and the generator reasons about them.
//
// A key is fixed texts, called literals, with an escaped value between each two. Keys are stored in
// claims, so what this package writes must never change.
package keylayout

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Placeholder stands for a value in a format.
const Placeholder = "{}"

// QueuePlaceholder stands for the name of the queue in a custom format.
const QueuePlaceholder = "{$queue}"

// ValueChars are the characters that an escaped value can hold. The dash comes last, so that they
// are also valid as a character class of a regular expression.
const ValueChars = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._~%-"

// MaxSize is the size in bytes of the longest key that [Finish] returns.
const MaxSize = 200

// keptPrefix is how many bytes of a long key are kept in front of the "#" and the hash.
const keptPrefix = MaxSize - len("#") - 2*sha256.Size

// A Layout says where the values stand in the keys of one message on one queue. By default a key is
// "<queue>:<value>:<value>", or "<queue>/<tag>:<value>:<value>" on a tagged queue.
type Layout struct {
	Queue  string
	Tagged bool   // whether the queue has a discriminator
	Tag    string // the message's tag, not yet escaped
	Values int    // how many values the key has; at least 1
	Custom string // a format that replaces the default layout, with a Placeholder for each value
}

// AppendLiteral appends the fixed text that comes before value i. With i equal to l.Values, it
// appends the text after the last value.
func (l *Layout) AppendLiteral(key []byte, i int) []byte {
	if l.Custom != "" {
		return append(key, l.withQueue(l.customLiteral(i))...)
	}
	if i == 0 {
		key = append(key, l.Queue...)
		if l.Tagged {
			key = append(key, '/')
			key = AppendEscaped(key, l.Tag)
		}
	}
	if i < l.Values {
		key = append(key, ':')
	}
	return key
}

func (l *Layout) customLiteral(i int) string {
	text := l.Custom
	for range i {
		_, text, _ = strings.Cut(text, Placeholder)
	}
	if i < l.Values {
		text, _, _ = strings.Cut(text, Placeholder)
	}
	return text
}

func (l *Layout) withQueue(text string) string {
	return strings.Replace(text, QueuePlaceholder, l.Queue, 1)
}

// Format returns the layout with a Placeholder for each value, such as "payments:{}".
func (l *Layout) Format() string {
	if l.Custom != "" {
		return l.withQueue(l.Custom)
	}
	var format []byte
	for i := range l.Values {
		format = l.AppendLiteral(format, i)
		format = append(format, Placeholder...)
	}
	return string(l.AppendLiteral(format, l.Values))
}

// Literals returns the fixed texts of the layout. There is one more of them than there are values.
func (l *Layout) Literals() []string {
	return strings.Split(l.Format(), Placeholder)
}

// WithNames returns a format as a spec's key_format writes it, such as "payments:{order_id}".
func WithNames(format string, names []string) string {
	var text strings.Builder
	for i, literal := range strings.Split(format, Placeholder) {
		text.WriteString(literal)
		if i < len(names) {
			text.WriteString("{" + names[i] + "}")
		}
	}
	return text.String()
}

// AppendEscaped appends a value or a tag, with %XX for each byte outside A-Za-z0-9-._~.
func AppendEscaped[S string | []byte](key []byte, value S) []byte {
	const hexDigits = "0123456789ABCDEF"
	for i := range len(value) {
		switch b := value[i]; {
		case 'a' <= b && b <= 'z', 'A' <= b && b <= 'Z', '0' <= b && b <= '9', b == '-', b == '.', b == '_', b == '~':
			key = append(key, b)
		default:
			key = append(key, '%', hexDigits[b>>4], hexDigits[b&15])
		}
	}
	return key
}

// Finish returns the key as it is stored, and may overwrite its argument. A key of more than MaxSize
// bytes becomes its start, "#" and its hash. So does a key that a custom format with a "#" has made
// to look hashed, because it could otherwise equal the short form of another key.
func Finish(key []byte) string {
	looksHashed := len(key) == MaxSize && key[keptPrefix] == '#'
	if len(key) <= MaxSize && !looksHashed {
		return string(key)
	}
	sum := sha256.Sum256(key)
	key = append(key[:keptPrefix], '#')
	return string(hex.AppendEncode(key, sum[:]))
}
