// Package secret keeps the password of a DSN out of errors.
package secret

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

var (
	// These are greedy: a password with an unescaped @ or / is the usual reason for a bad DSN.
	inUserinfo = regexp.MustCompile(`^(?:[\w+]+://)?[^:@]*:(.*)@`)
	asToken    = regexp.MustCompile(`^(?:nats|tls|wss?)://([^:@]*)@`)
	asKeyword  = regexp.MustCompile(`(?i)password\s*=\s*('(?:[^'\\]|\\.)*'?|[^\s&]+)`)
	word       = regexp.MustCompile(`[\pL\pN]+`)
)

// Hide returns err without the password in dsn, and without any word of it: a parser that has
// split a DSN in the wrong place quotes the pieces as a host or a port.
func Hide(err error, dsn string) error {
	secret := map[string]bool{}
	rest := dsn
	if _, after, isURL := strings.Cut(dsn, "://"); isURL && !strings.Contains(after[:max(strings.LastIndex(after, "@"), 0)], ":") {
		rest = "" // a user without a password
	}
	for pattern, text := range map[*regexp.Regexp]string{inUserinfo: rest, asToken: dsn, asKeyword: dsn} {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			unescaped, _ := url.PathUnescape(match[1]) // empty if it is not escaped text
			for _, w := range word.FindAllString(match[1]+" "+unescaped, -1) {
				secret[w] = true
			}
		}
	}
	text := word.ReplaceAllStringFunc(err.Error(), func(w string) string {
		if secret[w] {
			return "xxxxx"
		}
		return w
	})
	if text == err.Error() {
		return err
	}
	return errors.New(text)
}
