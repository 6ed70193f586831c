package jetstream

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/runtime/internal/brokerid"
)

const (
	// markerName is the empty stream whose description is the server's id. Nothing that the server itself offers
	// is the same on each node and after each restart. The stream of every queue starts with "qgen-".
	markerName = "qgen_server"
	// spareStreams is how many streams an account must have left for the marker to take one.
	spareStreams = 10
	// electionTime is how long the marker is waited for while it has no leader.
	electionTime = 10 * time.Second
)

// BrokerID implements [driver.Identified].
func (b *Broker) BrokerID() string {
	if b.serverID == "" {
		return ""
	}
	return brokerid.New("jetstream", b.serverID, b.rename)
}

// A marker records when the marker stream was last seen.
type marker struct {
	mu         sync.Mutex
	seen       time.Time
	reconnects uint64
}

// identify reads the server's id, and gives it one if it has none. A server that refuses leaves the id empty.
func (b *Broker) identify(ctx context.Context, account *jetstream.AccountInfo) error {
	reconnects := b.link.reconnects()
	deadline := time.Now().Add(electionTime)
	inCluster := b.link.conn.ConnectedClusterName() != ""
	for {
		id, err := b.readOrCreateMarker(ctx, firstID(b.link.conn), hasSpareStreams(account))
		switch {
		case err == nil && id != "":
			b.serverID = id
			b.marker = &marker{seen: time.Now(), reconnects: reconnects}
			return nil
		case err != nil && ctx.Err() != nil, errors.Is(err, errNotConnected):
			return fmt.Errorf("the stream %s: %w", markerName, err)
		case (hasCode(err, codeNoLeader) || inCluster && errors.Is(err, errNoAnswer)) && time.Now().Before(deadline):
			sleep(ctx, pingEvery)
		default:
			return nil
		}
	}
}

// restoreMarker creates the marker again, with the known id, if the server has lost it. It looks at most once
// in auditEvery, unless there is a sign that the server was wiped. A failure harms no message, and is ignored.
func (b *Broker) restoreMarker(ctx context.Context, streamIsMissing bool) {
	m := b.marker
	if m == nil || !m.mu.TryLock() {
		return
	}
	defer m.mu.Unlock()
	reconnects := b.link.reconnects()
	if !streamIsMissing && reconnects == m.reconnects && time.Since(m.seen) < auditEvery {
		return
	}
	// A marker that has no leader must not hold up the queues.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = b.readOrCreateMarker(ctx, b.serverID, true)
	m.seen, m.reconnects = time.Now(), reconnects
}

// readOrCreateMarker returns the id in the marker. If several processes create it at once, all get the first one's.
func (b *Broker) readOrCreateMarker(ctx context.Context, id string, mayCreate bool) (string, error) {
	found, err := b.findStream(ctx, markerName)
	if errors.Is(err, jetstream.ErrStreamNotFound) && mayCreate {
		found, err = b.createMarker(ctx, id)
	}
	if err != nil {
		return "", err
	}
	return found.CachedInfo().Config.Description, nil
}

func (b *Broker) createMarker(ctx context.Context, id string) (jetstream.Stream, error) {
	config := jetstream.StreamConfig{Name: markerName, Description: id, MaxMsgs: 1, Replicas: b.replicas}
	if b.link.conn.ConnectedClusterName() != "" {
		config.Replicas = max(b.replicas, 3) // so that the id can be read while a node is down
	}
	for {
		created, err := b.createStream(ctx, config)
		switch {
		case hasCode(err, codeMaxBytesRequired) && config.MaxBytes == 0:
			config.MaxBytes = 1024
		case refusalIn(err) != nil && config.Replicas > b.replicas:
			config.Replicas = b.replicas
		default:
			return created, err
		}
	}
}

// hasSpareStreams reports whether the marker can be created without taking a place that a queue may need.
func hasSpareStreams(account *jetstream.AccountInfo) bool {
	isTight := func(tier jetstream.Tier) bool {
		return tier.Limits.MaxStreams > 0 && tier.Limits.MaxStreams-tier.Streams < spareStreams
	}
	for _, tier := range account.Tiers {
		if isTight(tier) {
			return false
		}
	}
	return !isTight(account.Tier)
}

// firstID returns the id for a server that has none. It is not random, so that a server that is wiped and comes
// back at the same address gets the same one, and the outbox rows that were meant for it still reach it.
func firstID(conn *nats.Conn) string {
	address := conn.ConnectedAddr()
	if parsed, err := netip.ParseAddrPort(address); err == nil && parsed.Addr().IsLoopback() {
		host, _ := os.Hostname() // without it, the port alone tells servers apart
		address = fmt.Sprintf("%s:%d", host, parsed.Port())
	}
	name := conn.ConnectedServerName()
	if name == conn.ConnectedServerId() { // it was given no name, and makes up a new one at each start
		name = ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", address, name, conn.ConnectedDomain(), accountOf(conn)))
	return hex.EncodeToString(sum[:16])
}

// accountOf returns the name of the connection's account or, if the server is too old to tell, something public
// that identifies its user.
func accountOf(conn *nats.Conn) string {
	if account := conn.RemoteAccount(); account != "" {
		return account
	}
	if u, err := url.Parse(conn.ConnectedUrl()); err == nil {
		if _, hasPassword := u.User.Password(); hasPassword { // a name without one is a secret token
			return u.User.Username()
		}
	}
	switch opts := &conn.Opts; {
	case opts.User != "":
		return opts.User
	case opts.Nkey != "":
		return opts.Nkey
	case opts.UserInfo != nil:
		user, _ := opts.UserInfo()
		return user
	case opts.UserJWT != nil:
		jwt, _ := opts.UserJWT() // it has just worked, to connect
		return jwt
	case opts.TLSCertCB != nil:
		certificate, _ := opts.TLSCertCB()
		return fmt.Sprintf("%x", certificate.Certificate)
	case opts.TLSConfig != nil && len(opts.TLSConfig.Certificates) > 0:
		return fmt.Sprintf("%x", opts.TLSConfig.Certificates[0].Certificate)
	}
	return ""
}
