// Package secret keeps the password of a DSN out of errors.
package secret

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// These patterns find the secret in each form of a DSN. They are greedy, because a password with an unescaped @ or /
// is the usual reason for a bad DSN.
var (
	passwordInUserinfo = regexp.MustCompile(`^(?:[\w+]+://)?[^:@]*:(.*)@`)
	natsToken          = regexp.MustCompile(`^(?:nats|tls|wss?)://([^:@]*)@`)
	passwordKeyword    = regexp.MustCompile(`(?i)password\s*=\s*('(?:[^'\\]|\\.)*'?|[^\s&]+)`)
)

// word matches a run of letters and digits.
var word = regexp.MustCompile(`[\pL\pN]+`)

// Hide returns err with each word of the password in dsn replaced by xxxxx. It works word by word, because a
// parser that has split a DSN in the wrong place quotes pieces of the password as a host or a port.
// If nothing has to be replaced, it returns err itself.
func Hide(err error, dsn string) error {
	isSecret := secretWords(dsn)
	text := word.ReplaceAllStringFunc(err.Error(), func(w string) string {
		if isSecret[w] {
			return "xxxxx"
		}
		return w
	})
	if text == err.Error() {
		return err
	}
	return errors.New(text)
}

// secretWords returns the words of each password or token in dsn, both as they are written and unescaped.
func secretWords(dsn string) map[string]bool {
	patterns := []*regexp.Regexp{natsToken, passwordKeyword}
	if !isURLWithoutPassword(dsn) {
		patterns = append(patterns, passwordInUserinfo)
	}

	words := map[string]bool{}
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllStringSubmatch(dsn, -1) {
			unescaped, _ := url.PathUnescape(match[1]) // This is empty if the text is not validly escaped.
			for _, w := range word.FindAllString(match[1]+" "+unescaped, -1) {
				words[w] = true
			}
		}
	}
	return words
}

// isURLWithoutPassword reports whether dsn is a URL with no colon between its scheme and its last @.
// passwordInUserinfo would take the user's name in such a URL for a password.
func isURLWithoutPassword(dsn string) bool {
	_, rest, isURL := strings.Cut(dsn, "://")
	userinfo := rest[:max(strings.LastIndex(rest, "@"), 0)]
	return isURL && !strings.Contains(userinfo, ":")
}
