//go:build unix

package chaos_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/qgen-go/qgen/runtime/internal/chaos"
)

// A seat is a role that one process after another plays.
type seat struct {
	t       testing.TB
	program string
	role    chaos.Role
	proxy   *proxy

	mu      sync.Mutex
	current *process
}

type process struct {
	cmd    *exec.Cmd
	in     io.Writer
	ready  chan struct{}
	lines  chan string // after "ready"; closed when the process has ended
	killed atomic.Bool
}

func newSeat(t testing.TB, program string, role chaos.Role) *seat {
	s := &seat{t: t, program: program, role: role, proxy: &proxy{links: map[*link]struct{}{}}}
	s.role.DSN, s.role.NATS = s.proxy.route(t, role.DSN), s.proxy.route(t, role.NATS)
	s.current = s.start()
	t.Cleanup(func() { s.process().kill() })
	return s
}

// complaints fails the test with whatever a process writes to its standard error.
type complaints struct{ t testing.TB }

func (c complaints) Write(p []byte) (int, error) {
	c.t.Errorf("a process says: %s", p)
	return len(p), nil
}

func (s *seat) start() *process {
	role, err := json.Marshal(s.role)
	ok(s.t, err)
	p := &process{cmd: exec.Command(s.program, string(role)), ready: make(chan struct{}), lines: make(chan string, 1000)}
	p.cmd.Stderr = complaints{s.t}
	p.in, err = p.cmd.StdinPipe()
	ok(s.t, err)
	out, err := p.cmd.StdoutPipe()
	ok(s.t, err)
	ok(s.t, p.cmd.Start())
	go func() {
		defer close(p.lines)
		lines := bufio.NewScanner(out)
		lines.Scan()
		close(p.ready)
		for lines.Scan() {
			p.lines <- lines.Text()
		}
		if err := p.cmd.Wait(); !p.killed.Load() {
			s.t.Errorf("a process has ended by itself: %v", err)
		}
	}()
	return p
}

func (s *seat) process() *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// replace ends the process, once it is at work, and starts the next.
func (s *seat) replace(end func(*process)) {
	<-s.process().ready
	s.mu.Lock()
	defer s.mu.Unlock()
	end(s.current)
	s.current = s.start()
}

func (p *process) tell(words ...any) { _, _ = fmt.Fprintln(p.in, words...) } // a dead one closes its lines

func (p *process) sigkill() {
	p.killed.Store(true)
	_ = p.cmd.Process.Kill()
}

func (p *process) kill() {
	for p.sigkill(); ; {
		if _, alive := <-p.lines; !alive {
			return
		}
	}
}

func (p *process) pause(d time.Duration) {
	_ = p.cmd.Process.Signal(syscall.SIGSTOP)
	time.AfterFunc(d, func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }) // it may have been killed meanwhile
}

// ask returns a consumer's answer, or nothing if it hangs or has died.
func (p *process) ask(command string) string {
	p.tell(command)
	select {
	case line := <-p.lines:
		return line
	case <-time.After(2 * hung):
		return ""
	}
}

// shutDown stops a consumer as a deploy would, after which it must have leaked nothing.
func (s *seat) shutDown(p *process) {
	if answer := p.ask("stop"); answer != "stopped" {
		s.t.Errorf("a consumer did not stop cleanly: %q", answer)
	}
	eventually(s.t, "a stopped consumer has closed its connections", func() bool {
		open, _ := s.proxy.connections()
		return open == 0
	})
	p.kill()
}

// produce has the orders in [from, to) sent, by as many processes as that takes.
func (s *seat) produce(from, to int64) {
	for from < to && !s.t.Failed() {
		p := s.process()
		p.tell(from, to)
		for line := range p.lines {
			if _, err := fmt.Sscan(line, &from); err != nil || from == to {
				break
			}
		}
	}
}
