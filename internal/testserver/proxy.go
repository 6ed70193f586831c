package testserver

import (
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Proxy forwards TCP connections to a Server on loopback, and can slow or break them. Its methods are safe for
// concurrent use.
type Proxy struct {
	// DSN and AppDSN are those of the server, and lead through the proxy.
	DSN, AppDSN string

	mu             sync.Mutex
	target         string // the address that new connections are forwarded to
	links          map[*link]struct{}
	peak           int // the largest number of links so far
	bytesPerSecond int
	stalledUntil   time.Time
	busyUntil      [2]time.Time // by direction: when the bytes read so far will have passed under the speed limit
	closed         bool
}

// A link is a client's connection to the proxy, together with the proxy's connection to the server.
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
			go p.serve(client.(*net.TCPConn))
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

// SwitchTo sends new connections to another server, as a change in DNS would. Open connections stay where they are.
func (p *Proxy) SwitchTo(s *Server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = s.address()
}

// Limit sets the bandwidth in each direction. All connections share it. Zero lifts the limit.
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

// Cut breaks the connections that are open. It first drops the server's replies for the given time, so that a commit
// or an ack can take effect without the client learning of it, and then resets them. It returns at once, with a
// channel that is closed when they have been reset.
func (p *Proxy) Cut(after time.Duration) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	links := slices.Collect(maps.Keys(p.links))
	for _, l := range links {
		l.dropsReplies.Store(true)
	}

	done := make(chan struct{})
	time.AfterFunc(after, func() {
		for _, l := range links {
			l.reset()
		}
		close(done)
	})
	return done
}

// Connections returns how many connections are open, and the largest number that has been open at once.
func (p *Proxy) Connections() (now, peak int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links), p.peak
}

// serve forwards a client's connection until it ends.
func (p *Proxy) serve(client *net.TCPConn) {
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
	from := l.client
	to := l.server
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
		for unsent := buffer[:n]; len(unsent) > 0; {
			admitted := p.admit(d, len(unsent))
			part := unsent[:admitted]
			unsent = unsent[admitted:]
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

// reset closes both connections with a TCP reset.
func (l *link) reset() {
	for _, conn := range []*net.TCPConn{l.client, l.server} {
		_ = conn.SetLinger(0) // it may be closed already
		_ = conn.Close()
	}
}
