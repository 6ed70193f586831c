// Actor is one process of the chaos run. It answers each line of its standard input with lines on
// its standard output, and starts with "ready".
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	goruntime "runtime"
	"time"

	"github.com/jmoiron/sqlx"
	"go.uber.org/goleak"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/internal/chaos"
)

type actor struct {
	chaos.Role
	cfg      runtime.Config
	db       *sqlx.DB
	commands *bufio.Scanner
}

func main() {
	a := actor{commands: bufio.NewScanner(os.Stdin)}
	if err := json.Unmarshal([]byte(os.Args[1]), &a.Role); err != nil {
		log.Fatal(err)
	}
	if err := a.run(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("stopped")
	a.commands.Scan() // stays alive, so that a connection that it has leaked stays open
}

func (a *actor) run() error {
	ctx, before := context.Background(), goleak.IgnoreCurrent()
	var closeAll func() error
	retry(func() (err error) {
		a.cfg, a.db, closeAll, err = a.Open(ctx)
		return err
	})
	a.cfg.Lease = chaos.Lease
	pinned, work := a.db.Stats().InUse, a.consume
	if a.Producer {
		work = a.produce
	}
	fmt.Println("ready")
	if err := work(ctx); err != nil {
		return err
	}
	if err := eventually(func() error {
		if n := a.db.Stats().InUse - pinned; n > 0 {
			return fmt.Errorf("%d connections were not put back", n)
		}
		return nil
	}); err != nil {
		return err
	}
	_ = closeAll() // a connection that was cut cannot say goodbye
	return eventually(func() error { return goleak.Find(before) })
}

// answer reads commands until "stop". To "heap" it answers with the live bytes and the goroutines.
func (a *actor) answer(other func(command string)) {
	for a.commands.Scan() && a.commands.Text() != "stop" {
		if a.commands.Text() != "heap" {
			other(a.commands.Text())
			continue
		}
		var m goruntime.MemStats
		goruntime.GC()
		goruntime.ReadMemStats(&m)
		fmt.Println(m.HeapAlloc, goruntime.NumGoroutine())
	}
}

// retry tries for as long as a server may be away.
func retry(try func() error) {
	if err := eventually(try); err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func eventually(try func() error) error {
	for tick, deadline := time.Tick(50*time.Millisecond), time.Now().Add(time.Minute); ; <-tick {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
