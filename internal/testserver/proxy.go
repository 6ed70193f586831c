package testserver

import (
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Proxy carries TCP connections to a test's own server, on loopback. Its methods are safe for concurrent use.
type Proxy struct {
	// DSN and AppDSN are those of the server, and lead through the proxy.
	DSN, AppDSN string

	mu             sync.Mutex
	target         string
	links          map[*link]struct{}
	peak           int
	bytesPerSecond int
	stalledUntil   time.Time
	busyUntil      [2]time.Time // for each direction, when the limit has let through all that has been read
	closed         bool
}

// A link is a client's connection, and the proxy's own to the server.
type link struct {
	client, server *net.TCPConn
	dropsReplies   atomic.Bool
}

type direction int

const (
	toServer direction = iota
	toClient
)

// Proxy starts a proxy in front of the server. It stops when the test ends.
func (s *Server) Proxy() *Proxy {
	s.t.Helper()
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0")
	check(s.t, err)
	reroute := strings.NewReplacer(s.address(), listener.Addr().String()).Replace
	p := &Proxy{DSN: reroute(s.DSN), AppDSN: reroute(s.AppDSN), target: s.address(), links: map[*link]struct{}{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.carry(client.(*net.TCPConn))
		}
	}()
	s.t.Cleanup(func() {
		_ = listener.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.closed = true
		for l := range p.links {
			l.reset()
		}
	})
	return p
}

// SwitchTo sends new connections to another server, as a change of a DNS name does. Open ones stay where they are.
func (p *Proxy) SwitchTo(s *Server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = s.address()
}

// Limit sets the speed in each direction, which all connections share. Zero lifts the limit.
func (p *Proxy) Limit(bytesPerSecond int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bytesPerSecond = bytesPerSecond
}

// Stall holds back all bytes for a while, and loses none. It returns at once.
func (p *Proxy) Stall(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalledUntil = time.Now().Add(d)
}

// Cut loses the server's replies for a while, so that a commit or an ack happens unheard, and then resets each
// connection that was open at the call. It returns at once.
func (p *Proxy) Cut(after time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.dropsReplies.Store(true)
		time.AfterFunc(after, l.reset)
	}
}

// Connections returns how many connections are open, and the most that have been.
func (p *Proxy) Connections() (now, peak int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links), p.peak
}

func (p *Proxy) carry(client *net.TCPConn) {
	defer func() { _ = client.Close() }()
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	l := &link{client: client, server: server.(*net.TCPConn)}
	p.mu.Lock()
	p.links[l] = struct{}{}
	p.peak = max(p.peak, len(p.links))
	if p.closed {
		l.reset()
	}
	p.mu.Unlock()

	go p.forward(l, toClient)
	p.forward(l, toServer)

	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

// forward copies in one direction until either side fails, and then closes the side that it writes to.
func (p *Proxy) forward(l *link, d direction) {
	from, to := l.client, l.server
	if d == toClient {
		from, to = to, from
	}
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		for rest := buffer[:n]; len(rest) > 0; {
			part := rest[:p.admit(d, len(rest))]
			rest = rest[len(part):]
			if d == toClient && l.dropsReplies.Load() {
				continue
			}
			if _, err := to.Write(part); err != nil {
				return
			}
		}
	}
}

// admit waits until some of n bytes may pass, and returns how many. Under a limit they pass in small parts, so that
// connections take turns and bytes arrive steadily.
func (p *Proxy) admit(d direction, n int) int {
	p.mu.Lock()
	until := time.Now()
	if p.stalledUntil.After(until) {
		until = p.stalledUntil
	}
	if p.bytesPerSecond > 0 {
		if p.busyUntil[d].After(until) {
			until = p.busyUntil[d]
		}
		n = min(n, 1+p.bytesPerSecond/100)
		until = until.Add(time.Duration(n) * time.Second / time.Duration(p.bytesPerSecond))
		p.busyUntil[d] = until
	}
	p.mu.Unlock()
	time.Sleep(time.Until(until))
	return n
}

func (l *link) reset() {
	for _, conn := range []*net.TCPConn{l.client, l.server} {
		_ = conn.SetLinger(0) // it may be closed already
		_ = conn.Close()
	}
}
