package generator

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/payload"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/textfile"
	"github.com/qgen-go/qgen/runtime/wire"
)

const (
	// maxBodiesSize is the most that Bodies reads, in bytes. It holds all the bodies in memory, so
	// that none is sent before each has been checked.
	maxBodiesSize = 256 << 20
	// maxBodyFindings ends the check early, because each finding takes a pass over the file.
	maxBodyFindings = 20
)

// Bodies returns the messages in a file, if a consumer would accept each of them. The file holds JSON
// objects, either one after another as in JSON Lines, or in an array. Spacing inside them is dropped.
func (q *Queue) Bodies(file string, r io.Reader) (bodies [][]byte, _ Report, _ error) {
	return readBodies(file, r, func(body []byte) error {
		_, _, err := payload.Check(q.queue, body, payload.PlaceholderID)
		return err
	})
}

// readBodies returns the messages in a file, if check returns nil for each of them.
func readBodies(file string, r io.Reader, check func(body []byte) error) (bodies [][]byte, _ Report, _ error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBodiesSize+1))
	if err != nil {
		return nil, Report{}, err
	}
	findings := &finding.List{File: file}
	if len(data) > maxBodiesSize {
		findings.Errorf("too-large", spec.Pos{}, "the file is larger than %d MB; send it in parts", maxBodiesSize>>20)
	} else {
		reader := bodyReader{check: check, text: textfile.Decode(data), findings: findings}
		bodies = reader.readAll()
	}
	if findings.Len() > 0 {
		return nil, Report{Findings: findings.Sorted()}, nil
	}
	return bodies, Report{}, nil
}

// A bodyReader splits the text of a file into bodies, and checks each.
type bodyReader struct {
	check    func(body []byte) error
	text     []byte
	findings *finding.List
}

func (r *bodyReader) errorf(offset int, format string, args ...any) {
	r.findings.Errorf("invalid-payload", finding.PosOf(r.text, offset), format, args...)
}

func (r *bodyReader) readAll() [][]byte {
	decoder := json.NewDecoder(bytes.NewReader(r.text))
	inArray := bytes.HasPrefix(bytes.TrimSpace(r.text), []byte("["))
	if inArray {
		_, _ = decoder.Token() // This is the opening bracket.
	}

	var bodies [][]byte
	for r.findings.Len() < maxBodyFindings {
		rest := bytes.TrimLeft(r.text[decoder.InputOffset():], " \t\r\n,")
		start := len(r.text) - len(rest)
		if inArray && !decoder.More() {
			if string(bytes.TrimSpace(rest)) != "]" {
				r.errorf(start, "the array must end here, and the file with it")
			}
			break
		}

		var body json.RawMessage
		if err := decoder.Decode(&body); err != nil {
			if err != io.EOF || inArray {
				r.errorf(start, "the value that starts here is not JSON: %v", err)
			}
			break
		}
		bodies = append(bodies, r.compactAndCheck(body, start))
	}

	if len(bodies) == 0 && r.findings.Len() == 0 {
		r.errorf(0, "the file holds no message")
	}
	return bodies
}

// compactAndCheck returns the body that stands at the offset start, without its spacing.
func (r *bodyReader) compactAndCheck(body []byte, start int) []byte {
	var compact bytes.Buffer
	_ = json.Compact(&compact, body) // The body has just been parsed.
	if err := r.check(compact.Bytes()); err != nil {
		// The offset in err is one in the compact body. Check the original to find the one in the file.
		if problem, ok := errors.AsType[*wire.Error](r.check(body)); ok {
			start += problem.Offset
		}
		r.errorf(start, "%v", err)
	}
	return compact.Bytes()
}
