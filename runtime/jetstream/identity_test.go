package jetstream_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/jetstream"
)

// idAt returns the id that a new process gets, which must not be empty.
func idAt(t *testing.T, url string, opts ...jetstream.Option) string {
	t.Helper()
	id := openAt(t, url, opts...).BrokerID()
	if id == "" {
		t.Fatal("the id is empty")
	}
	return id
}

// sharedIDAt opens a broker on each URL at once, checks that all get the same id, and returns it.
func sharedIDAt(t *testing.T, urls ...string) string {
	t.Helper()
	ids := make([]string, len(urls))
	var wg sync.WaitGroup
	for i, url := range urls {
		wg.Go(func() { ids[i] = idAt(t, url) })
	}
	wg.Wait()
	for _, id := range ids {
		storetest.Equal(t, id, ids[0])
	}
	return ids[0]
}

func TestTheIDIsTheSameByEachRouteAndAfterARestart(t *testing.T) {
	t.Parallel()
	server := testserver.StartNATS(t)
	id := sharedIDAt(t, server.DSN, server.Proxy().DSN, server.Proxy().DSN, server.Proxy().DSN)
	if strings.Contains(id, testserver.Password) {
		t.Errorf("the id shows the password: %s", id)
	}
	server.Crash()
	server.Start()
	storetest.Equal(t, idAt(t, server.Proxy().DSN), id)
}

func TestTheIDIsTheSameOnEachNodeOfACluster(t *testing.T) {
	t.Parallel()
	// Processes that start at once race to create the id stream. The race is run once in each account.
	var users []string
	accounts := ""
	for i := range 10 {
		user := fmt.Sprint("u", i)
		users = append(users, user)
		accounts += fmt.Sprintf("%s { jetstream: enabled, users: [{user: %[1]s, password: secret}] }\n", user)
	}
	config := withJetStream + "accounts {\n" + accounts + "}\n"

	routes := []string{freeAddress(t), freeAddress(t), freeAddress(t)}
	var nodes []*server
	for i, route := range routes {
		nodes = append(nodes, startServer(t, config+fmt.Sprintf(
			"server_name: n%d\ncluster { name: c, listen: %q, routes: [\"nats://%s\"] }",
			i, route, strings.Join(routes, `", "nats://`))))
	}
	for _, node := range nodes {
		storetest.Eventually(t, "the cluster can place a stream on all nodes", func() bool {
			broker, err := jetstream.Open(t.Context(), node.url(users[0]),
				jetstream.WithServerID("creates no id stream"), jetstream.WithReplicas(3))
			if err == nil {
				err = errors.Join(broker.Send(t.Context(), orders, []driver.Outgoing{{}}), broker.Close())
			}
			if err != nil {
				t.Log("not yet:", err)
			}
			return err == nil
		})
	}

	for _, user := range users {
		id := sharedIDAt(t, nodes[0].url(user), nodes[1].url(user), nodes[2].url(user))
		stored := streamInfo(t, clientAt(t, nodes[0].url(user)), "qgen_server").Config
		storetest.Equal(t, id, "jetstream "+stored.Description+" qgen")
		storetest.Equal(t, stored.Replicas, 3)
	}
}

func TestTheIDDiffersBetweenServersAccountsAndQueueNames(t *testing.T) {
	t.Parallel()
	const config = withJetStream + `accounts {
		A { jetstream: enabled, users: [{user: a, password: secret}, {user: a2, password: secret}] }
		B { jetstream { max_bytes_required: true }, users: [{user: b, password: secret}] } }`
	one, other := startServer(t, config), startServer(t, config)
	ids := map[string]bool{
		idAt(t, one.url("a")): true, idAt(t, one.url("b")): true, idAt(t, other.url("a")): true,
		idAt(t, one.url("a"), jetstream.WithQueueNames(func(queue string) string { return "x-" + queue })): true,
	}
	storetest.Equal(t, len(ids), 4)
	storetest.Equal(t, idAt(t, one.url("a2")), idAt(t, one.url("a")))
}

func TestTheIDOutlastsTheServersData(t *testing.T) {
	t.Parallel()
	server := startServer(t, withJetStream)
	id := idAt(t, server.url(""))
	server.wipe()
	storetest.Equal(t, idAt(t, server.url("")), id)

	// An id that does not follow from the address is put back by a process that knows it.
	editStream(t, clientAt(t, server.url("")), "qgen_server", func(c *js.StreamConfig) { c.Description = "moved" })
	running := openAt(t, server.url(""))
	sendSized(t, running, 1, 10)
	server.wipe()
	storetest.Eventually(t, "a send is confirmed", func() bool {
		return running.Send(t.Context(), orders, []driver.Outgoing{{}}) == nil
	})
	storetest.Equal(t, idAt(t, server.url("")), running.BrokerID())
	storetest.Equal(t, idAt(t, server.url(""), jetstream.WithServerID("moved")), running.BrokerID())
}

func TestWithoutAnIDStreamTheIDIsEmptyAndQueuesWork(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *server{
		"no permission to read it": func(t *testing.T) *server { return startWithPermissions(t, leastPermissions) },
		"no permission to create it": func(t *testing.T) *server {
			return startWithPermissions(t, append([]string{"$JS.API.STREAM.INFO.*"}, leastPermissions...))
		},
		"a queue needs its place": func(t *testing.T) *server {
			return startServer(t, withJetStream+
				"accounts { A { jetstream { max_streams: 1 }, users: [{user: app, password: secret}] } }")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := start(t).url("app")
			storetest.Equal(t, openAt(t, url).BrokerID(), "")
			ok(t, useOnce(t.Context(), url))
			idAt(t, url, jetstream.WithServerID("by hand"))
		})
	}
}
