package golden_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/generator"
)

func TestThePageShowsBatches(t *testing.T) {
	page := must(generator.ExportMarkdown("batches/queues.yaml", "", false))(t).Text
	wantTexts(t, page,
		"\n\n**In batches.** One call of the handler gets up to 1000 messages",
		"gets up to 100 messages",
		"spends an attempt.\n\n| Attempt |",
		"Each call may take 30s.",
	)
	if strings.Count(page, "**In batches") != 2 {
		t.Error("only the queues views and ledger have batch handlers")
	}
}

// The package is called msg, like a parameter of the methods that must refer to it.
const switchedSpec = `
version: 1
package: msg
messages:
  A: {key: id, fields: {id: int64}}
  B: {key: id, fields: {id: int64}}
queues:
  turned-on: {message: A, consumer: {effect: transactional, batch: %v}}
  turned-off: {message: B, consumer: {effect: transactional, batch: %v}}
`

const handlersBeforeTheSwitch = `package app

import (
	"context"
	"fmt"

	"github.com/qgen-go/qgen/runtime"

	spec "example.com/random/msg"
)

type TurnedOn struct{ calls []string }

func (err *TurnedOn) HandleA(_ context.Context, _ runtime.Tx, m spec.A, d runtime.Delivery) error {
	if m.ID < 0 {
		return fmt.Errorf("bad %s", d.Key)
	}
	err.calls = append(err.calls, fmt.Sprint(m.ID, d.Key))
	return nil
}

// With the receiver of this method, a new one would change only a copy.
func (t TurnedOn) String() string { return fmt.Sprint(t.calls) }

type Other struct{}

func (_ Other) HandleBBatch(_ context.Context, _ runtime.Tx, ms []spec.B, ds []runtime.Delivery) error {
	return fmt.Errorf("%v %d %s", ms, len(ds), ds[0].Key)
}
`

const callerAfterTheSwitch = `package main

import (
	"fmt"

	"github.com/qgen-go/qgen/runtime"

	"example.com/random/app"
	"example.com/random/msg"
)

func main() {
	var on msg.TurnedOnHandler = new(app.TurnedOn)
	ds := []runtime.Delivery{{Key: "x"}, {Key: "y"}, {Key: "z"}}
	fmt.Println(on.HandleABatch(nil, nil, []msg.A{{ID: 1}, {ID: 2}}, ds[:2]))
	fmt.Println(on.HandleABatch(nil, nil, []msg.A{{ID: 3}, {ID: -1}, {ID: 4}}, ds))
	fmt.Println(on)

	var off msg.TurnedOffHandler = app.Other{}
	fmt.Println(off.HandleB(nil, nil, msg.B{ID: 5}, ds[2]))
}
`

func TestAHandlerGoesOnWorkingWhenBatchIsTurnedOnOrOff(t *testing.T) {
	module := newModule(t)
	write := func(name, text string) string {
		path := filepath.Join(module, name)
		ok(t, os.MkdirAll(filepath.Dir(path), 0o700))
		ok(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	write("app/app.go", handlersBeforeTheSwitch)
	write("main.go", callerAfterTheSwitch)
	generate := func(on bool) (names []string) {
		spec := write("msg/queues.yaml", fmt.Sprintf(switchedSpec, on, !on))
		report := must(generator.Generate(spec, generator.Options{Handlers: filepath.Join(module, "app")}))(t)
		for _, path := range report.Written {
			names = append(names, filepath.Base(path))
		}
		return names
	}

	written := fmt.Sprint(generate(false), generate(true), generate(false), generate(true))
	const wantWritten = "[queues.gen.go] [queues.gen.go turned_on_handler.go turned_off_handler.go] " +
		"[queues.gen.go] [queues.gen.go]"
	if written != wantWritten {
		t.Errorf("wrote %s, want %s", written, wantWritten)
	}

	cmd := exec.CommandContext(t.Context(), "go", "run", ".")
	cmd.Dir = module
	out, err := cmd.CombinedOutput()
	if want := "<nil>\nbad y\n[1x 2y 3x]\n[{5}] 1 z\n"; err != nil || string(out) != want {
		t.Errorf("%v\n%s\nwant\n%s", err, out, want)
	}
}
