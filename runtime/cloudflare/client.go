package cloudflare

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/qgen-go/qgen/internal/cflimits"
	"github.com/qgen-go/qgen/runtime/driver"
)

const (
	tries          = 4
	silenceTimeout = 30 * time.Second // how long the API may send nothing
	maxReply       = 100 << 20        // a hundred of the largest bodies, each byte of them escaped
)

type request struct {
	method, path string // below /queues
	body         any
	repeatable   bool // whether it may be made again when its outcome is unknown
	sends        bool // whether it holds messages, which can be the cause of its failure
}

type reply struct {
	Success bool `json:"success"`
	Errors  []struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	} `json:"errors"`
	Result json.RawMessage `json:"result"`
	Info   struct {
		TotalPages int `json:"total_pages"`
	} `json:"result_info"`

	status int // 0 if there was no reply
	wait   time.Duration
}

// call makes a request. It waits out a 429, and a 5xx or a lost connection if that is safe.
func (b *Broker) call(ctx context.Context, r request, result any) (reply, error) {
	for try := 1; ; try++ {
		got, err := b.once(ctx, r)
		if err == nil && result != nil && got.Result != nil {
			err = json.Unmarshal(got.Result, result)
		}
		if err == nil {
			return got, nil
		}
		err = b.withoutToken(fmt.Errorf("cloudflare: %s /queues%s: %w", r.method, r.path, err))
		err = driver.Mark(err, kindOf(r, got, err))
		unknown := got.status == 0 || got.status >= http.StatusInternalServerError
		if try == tries || got.status != http.StatusTooManyRequests && (!unknown || !r.repeatable) {
			return got, err
		}
		select {
		case <-time.After(max(got.wait, 100*time.Millisecond<<(try-1))):
		case <-ctx.Done():
			return got, errors.Join(ctx.Err(), err)
		}
	}
}

// kindOf returns the kind of failure that a request has met.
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
	case untrusted, errors.Is(kind, driver.ErrRejected) && !r.sends:
		return driver.ErrMisconfigured
	case kind != nil:
		return kind
	case got.status == http.StatusRequestTimeout, got.status == http.StatusTooManyRequests:
		return driver.ErrUnavailable
	case got.status >= http.StatusMultipleChoices && got.status < http.StatusInternalServerError:
		// No message is blamed for an unknown refusal, as that could make a dead letter of each.
		return driver.ErrMisconfigured
	}
	return driver.ErrUnavailable
}

// A watchedReader restarts a timer whenever it is read from.
type watchedReader struct {
	reader  io.Reader
	silence *time.Timer
}

func (w watchedReader) Read(p []byte) (int, error) {
	w.silence.Reset(silenceTimeout)
	return w.reader.Read(p)
}

var errSilent = fmt.Errorf("the API sent nothing for %v: %w", silenceTimeout, context.DeadlineExceeded)

// once makes one request. A reply may take any time while it keeps coming: the messages of a pull are
// leased already, and on a slow link a second pull would be no faster.
func (b *Broker) once(ctx context.Context, r request) (got reply, _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(silenceTimeout, func() { cancel(errSilent) })
	defer silence.Stop()
	var body bytes.Buffer
	if r.body != nil {
		enc := json.NewEncoder(&body)
		enc.SetEscapeHTML(false)
		if err := enc.Encode(r.body); err != nil {
			return reply{status: http.StatusBadRequest}, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, b.base+"/accounts/"+b.account+"/queues"+r.path, &body)
	if err != nil {
		return reply{status: http.StatusBadRequest}, err
	}
	req.Header.Set("Authorization", "Bearer "+b.token())
	req.Header.Set("Content-Type", "application/json")
	resp, err := b.client.Do(req)
	if err != nil {
		return got, err
	}
	defer func() { _ = resp.Body.Close() }() // only read from
	text, err := io.ReadAll(io.LimitReader(watchedReader{resp.Body, silence}, maxReply))
	if err != nil {
		return got, err
	}
	err = json.Unmarshal(text, &got)
	got.status = resp.StatusCode
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); err == nil {
		got.wait = time.Duration(seconds) * time.Second
	}
	if err == nil && got.Success && got.status < http.StatusMultipleChoices {
		return got, nil
	}
	problem := resp.Status
	for _, e := range got.Errors {
		problem += fmt.Sprintf(": %q (code %d)", e.Message, e.Code)
	}
	if got.status == http.StatusUnauthorized || got.status == http.StatusForbidden {
		problem += "; check the account id, and that the token has the permission Queues Edit"
	}
	return got, errors.New(problem)
}

// withoutToken guards against a proxy or a transport that quotes the request.
func (b *Broker) withoutToken(err error) error {
	if text := err.Error(); strings.Contains(text, b.token()) {
		return errors.New(strings.ReplaceAll(text, b.token(), "xxxxx"))
	}
	return err
}
