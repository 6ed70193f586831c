package cloudflare

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

var errNoQueue = errors.New("cloudflare: the account has no queue")

func noSuchQueue(name string) error {
	return driver.Mark(fmt.Errorf("%w %s; create it, as Provision does", errNoQueue, name), driver.ErrMisconfigured)
}

// misconfigured returns an error that lasts until a person changes a setting.
func misconfigured(format string, args ...any) error {
	return driver.Mark(fmt.Errorf("cloudflare: "+format, args...), driver.ErrMisconfigured)
}

// kindOf returns the kind of failure that a request has met, as an error of package driver.
func kindOf(r request, got reply, err error) error {
	var kind error
	for _, e := range got.Errors {
		kind = cmp.Or(kind, cflimits.KindOfCode(e.Code))
	}
	if kind == nil && got.status == http.StatusRequestEntityTooLarge {
		kind = driver.ErrRejected
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)

	switch {
	case untrusted:
		return driver.ErrMisconfigured
	case errors.Is(kind, driver.ErrRejected) && !r.hasMessages: // No message can be the cause.
		return driver.ErrMisconfigured
	case kind != nil:
		return kind
	case got.status == http.StatusRequestTimeout, got.status == http.StatusTooManyRequests:
		return driver.ErrUnavailable
	case got.status >= http.StatusMultipleChoices && got.status < http.StatusInternalServerError:
		// An unknown refusal is not blamed on the messages, because that could make a dead letter of each.
		return driver.ErrMisconfigured
	}
	return driver.ErrUnavailable
}
