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
	"github.com/qgen-go/qgen/runtime/internal/wait"
)

// An outbox row names the broker that it is for, so each server and account needs an id. Nothing that the server
// itself offers is the same on each node and after each restart. So qgen keeps the id in the description of an empty
// stream, the id stream.

const (
	// idStreamName cannot be the name of a queue's stream, as each of those starts with "qgen-".
	idStreamName = "qgen_server"
	// spareStreams is how many streams an account must have left for the id stream to be created.
	spareStreams = 10
	// electionTime is how long the id stream is waited for while it has no leader.
	electionTime = 10 * time.Second
	// creationRaceTime is how long a cluster is given to apply all the requests that raced to create the id stream.
	creationRaceTime = 500 * time.Millisecond
)

// BrokerID implements [driver.Identified]. It is empty if the server has no id; see [WithServerID].
func (b *Broker) BrokerID() string {
	if b.serverID == "" {
		return ""
	}
	return brokerid.New("jetstream", b.serverID, b.rename)
}

// idStreamCheck records when the broker last made sure that the id stream exists.
type idStreamCheck struct {
	mu         sync.Mutex
	at         time.Time
	reconnects uint64 // the connection's count of reconnects at that time
}

// loadServerID reads the server's id, and gives the server one if it has none. If the server refuses, the id stays
// empty, which is no error.
func (b *Broker) loadServerID(ctx context.Context, account *jetstream.AccountInfo) error {
	reconnects := b.conn.reconnects()
	deadline := time.Now().Add(electionTime)
	inCluster := b.conn.inCluster()
	for {
		id, err := b.readID(ctx, hasSpareStreams(account))
		electing := hasCode(err, codeNoLeader) || inCluster && errors.Is(err, errNoAnswer)
		switch {
		case err == nil && id != "":
			b.serverID = id
			b.idCheck = &idStreamCheck{at: time.Now(), reconnects: reconnects}
			return nil
		case err != nil && ctx.Err() != nil, errors.Is(err, errNotConnected):
			return fmt.Errorf("the stream %s: %w", idStreamName, err)
		case electing && time.Now().Before(deadline):
			wait.Sleep(ctx, pingEvery)
		default:
			return nil
		}
	}
}

// restoreIDStream recreates the id stream, with the known id, if the server has lost it. It checks at most once in
// auditEvery, unless a reconnect or a queue's missing stream suggests that the server was wiped. A failure harms no
// message, and is ignored.
func (b *Broker) restoreIDStream(ctx context.Context, streamWasMissing bool) {
	last := b.idCheck
	if last == nil || !last.mu.TryLock() {
		return
	}
	defer last.mu.Unlock()
	reconnects := b.conn.reconnects()
	if !streamWasMissing && reconnects == last.reconnects && time.Since(last.at) < auditEvery {
		return
	}

	// An id stream that has no leader must not hold up the queues.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = b.openIDStream(ctx, b.serverID, true)
	last.at = time.Now()
	last.reconnects = reconnects
}

// readID returns the id in the id stream, which it creates if that is missing and mayCreate is set.
func (b *Broker) readID(ctx context.Context, mayCreate bool) (string, error) {
	proposed := initialID(b.conn.nats)
	info, err := b.openIDStream(ctx, proposed, mayCreate)
	if err != nil {
		return "", err
	}
	if !b.conn.inCluster() || time.Since(info.Created) > electionTime {
		return info.Config.Description, nil
	}

	// Processes on different nodes propose different ids. If they create the stream at the same moment, a cluster on
	// version 2.9 can confirm more than one, and keep only one. So the id of a new stream is read again after a pause.
	wait.Sleep(ctx, creationRaceTime)
	info, err = b.openIDStream(ctx, proposed, mayCreate)
	if err != nil {
		return "", err
	}
	return info.Config.Description, nil
}

// openIDStream reads the id stream. If that is missing and mayCreate is set, it is created with the given id.
func (b *Broker) openIDStream(ctx context.Context, id string, mayCreate bool) (*jetstream.StreamInfo, error) {
	found, err := b.api.findStream(ctx, idStreamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) && mayCreate {
		found, err = b.createIDStream(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	return found.CachedInfo(), nil
}

// createIDStream creates the id stream, and adapts its settings to what the account requires and allows.
func (b *Broker) createIDStream(ctx context.Context, id string) (jetstream.Stream, error) {
	config := jetstream.StreamConfig{Name: idStreamName, Description: id, MaxMsgs: 1, Replicas: b.replicas}
	if b.conn.inCluster() {
		config.Replicas = max(b.replicas, 3) // The id can then be read while a node is down.
	}
	for {
		created, err := b.api.createStream(ctx, config)
		switch {
		case hasCode(err, codeMaxBytesRequired) && config.MaxBytes == 0:
			config.MaxBytes = 1024
		case asAPIError(err) != nil && config.Replicas > b.replicas:
			config.Replicas = b.replicas
		default:
			return created, err
		}
	}
}

// hasSpareStreams reports whether the id stream can be created without taking a place that a queue may need.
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

// initialID returns the id for a server that has none. It is not random, so that a server that is wiped and comes
// back at the same address gets the same one, and the outbox rows that were meant for it still reach it.
func initialID(conn *nats.Conn) string {
	address := conn.ConnectedAddr()
	if parsed, err := netip.ParseAddrPort(address); err == nil && parsed.Addr().IsLoopback() {
		host, _ := os.Hostname() // If this fails, the port alone tells servers apart.
		address = fmt.Sprintf("%s:%d", host, parsed.Port())
	}
	name := conn.ConnectedServerName()
	if name == conn.ConnectedServerId() { // The server was given no name, and makes up a new one at each start.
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
		if _, hasPassword := u.User.Password(); hasPassword { // A name without a password is a secret token.
			return u.User.Username()
		}
	}

	opts := &conn.Opts
	switch {
	case opts.User != "":
		return opts.User
	case opts.Nkey != "":
		return opts.Nkey
	case opts.UserInfo != nil:
		user, _ := opts.UserInfo()
		return user
	case opts.UserJWT != nil:
		jwt, _ := opts.UserJWT() // The same call has just succeeded, when the client connected.
		return jwt
	case opts.TLSCertCB != nil:
		certificate, _ := opts.TLSCertCB()
		return fmt.Sprintf("%x", certificate.Certificate)
	case opts.TLSConfig != nil && len(opts.TLSConfig.Certificates) > 0:
		return fmt.Sprintf("%x", opts.TLSConfig.Certificates[0].Certificate)
	}
	return ""
}
