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

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/internal/chaos"
)

// restartDelay is how long a process that a message has killed stays away. It is longer than a lease, so that the
// message comes back together with its neighbours.
const restartDelay = chaos.Lease * 5 / 4

// A seat is a role that one process after another plays.
type seat struct {
	t       testing.TB
	program string
	role    chaos.Role
	proxies map[serverName]*testserver.Proxy
	strikes *strikes

	mu      sync.Mutex
	current *process
	closed  bool
}

type process struct {
	cmd      *exec.Cmd
	in       io.Writer
	ready    chan struct{}
	lines    chan string   // after "ready"; closed when the process has ended
	replaced chan struct{} // closed when the next has started
	killed   atomic.Bool   // by the run
	crashed  atomic.Bool   // by a message
}

// open starts the first process.
func (s *seat) open() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = s.start()
	s.t.Cleanup(func() { s.close().kill() })
}

// close returns the seat's last process. No other will follow it.
func (s *seat) close() *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return s.current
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
	p := &process{
		cmd:   exec.Command(s.program, string(role)),
		ready: make(chan struct{}), lines: make(chan string, 1000), replaced: make(chan struct{}),
	}
	p.cmd.Stderr = complaints{s.t}
	p.in, err = p.cmd.StdinPipe()
	ok(s.t, err)
	out, err := p.cmd.StdoutPipe()
	ok(s.t, err)
	ok(s.t, p.cmd.Start())
	go s.follow(p, out)
	return p
}

// follow reads a process's output until it ends, and restarts it if a message has killed it.
func (s *seat) follow(p *process, out io.Reader) {
	defer close(p.lines)
	lines := bufio.NewScanner(out)
	lines.Scan()
	close(p.ready)
	for lines.Scan() {
		p.lines <- lines.Text()
	}
	err := p.cmd.Wait()
	switch {
	case p.cmd.ProcessState.ExitCode() == chaos.ExitKiller:
		s.strikes.add(s.role.Seat, time.Now(), time.Now())
		p.crashed.Store(true)
		time.AfterFunc(restartDelay, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.startAfter(p)
		})
	case !p.killed.Load():
		s.t.Errorf("a process has ended by itself: %v", err)
	}
}

// startAfter starts the successor of p, unless it has one. The caller holds the lock.
func (s *seat) startAfter(p *process) {
	if s.current == p && !s.closed {
		s.current = s.start()
		close(p.replaced)
	}
}

func (s *seat) process() *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// working waits for a process that has started its work, and has not crashed.
func (s *seat) working() *process {
	for {
		p := s.process()
		<-p.ready
		if !p.crashed.Load() {
			return p
		}
		<-p.replaced
	}
}

// replace ends the process, once it is at work, and starts the next.
func (s *seat) replace(end func(*process)) {
	p := s.working()
	s.mu.Lock()
	defer s.mu.Unlock()
	end(p)
	s.startAfter(p)
}

func (p *process) tell(line string) { _, _ = fmt.Fprintln(p.in, line) } // a dead one closes its lines

func (p *process) sigkill() {
	p.killed.Store(true)
	_ = p.cmd.Process.Kill()
}

// kill also waits for the end.
func (p *process) kill() {
	p.sigkill()
	for alive := true; alive; {
		_, alive = <-p.lines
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
	if answer := p.ask("stop"); answer != "stopped" && !p.crashed.Load() {
		s.t.Errorf("a consumer did not stop cleanly: %q", answer)
	}
	eventually(s.t, "a stopped consumer has closed its connections", func() bool {
		open, _ := s.connections()
		return open == 0
	})
	p.kill()
}

// connections returns how many are open, and the sum of the most that each server has had.
func (s *seat) connections() (open, peak int) {
	for _, proxy := range s.proxies {
		now, most := proxy.Connections()
		open, peak = open+now, peak+most
	}
	return open, peak
}

// produce has a slice sent, by as many processes as that takes.
func (s *seat) produce(slice chaos.Slice) {
	for slice.From < slice.To && !s.t.Failed() {
		command, err := json.Marshal(slice)
		ok(s.t, err)
		p := s.process()
		p.tell(string(command))
		for line := range p.lines {
			if _, err := fmt.Sscan(line, &slice.From); err != nil || slice.From == slice.To {
				break
			}
		}
	}
}
