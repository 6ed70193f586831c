package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/qgen-go/qgen/cmd/internal/cli"
	"github.com/qgen-go/qgen/runtime/admin"
	"github.com/qgen-go/qgen/runtime/driver"
)

// A destination is where send puts its messages. The flags narrow it, and the routes that consumers
// have recorded fill in the rest.
type destination struct {
	flags             *pflag.FlagSet
	broker, scope, as string
	allowNew          *bool

	relay  bool
	header map[string]string
}

func defineDestination(flags *pflag.FlagSet) *destination {
	d := &destination{flags: flags}
	cli.Choice(flags, &d.broker, "broker", "what carries the queue; by default, what its consumer last read from",
		"db", "jetstream", "cloudflare")
	flags.StringVar(&d.scope, "scope", "", "the `NAME` in the Config.Scope of the service that relays the outbox")
	flags.StringVar(&d.as, "as", "", "the queue's `NAME` in the database, if WithQueueNames has changed it")
	d.allowNew = defineAllowNew(flags)
	return d
}

const scopeNeedsOutbox = "--scope names an outbox, which only --broker jetstream and cloudflare use"

func (d *destination) checkFlags() error {
	d.relay = d.broker != "" && d.broker != "db"
	switch {
	case d.relay && d.as != "":
		return cli.Usagef("--as is for --broker db; the service that relays the outbox names the queue")
	case d.scope != "" && (d.broker == "db" || d.as != ""):
		return cli.Usagef(scopeNeedsOutbox)
	}
	return nil
}

func (d *destination) route() driver.Route {
	if !d.relay {
		return driver.Route{}
	}
	return driver.Route{Scope: d.scope, Relay: true, NoIDs: d.broker == "cloudflare"}
}

// resolve completes d, or returns an error if nobody is likely to read the messages.
func (d *destination) resolve(s *session, q driver.Queue) error {
	routes, err := s.admin.Routes(s.ctx)
	if err != nil {
		return err
	}
	routes = slices.DeleteFunc(routes, func(r admin.Route) bool { return r.Queue != q.Name })
	fitting := slices.DeleteFunc(slices.Clone(routes), func(r admin.Route) bool { return !d.fits(r) })
	if len(fitting) == 0 {
		return d.checkUnrecorded(s, q.Name, routes)
	}
	r, ok := d.choose(fitting)
	switch {
	case !ok:
		return cli.Usagef("the queue %s has several consumers; choose one with %s", q.Name, flagsFor(fitting))
	case r.Relayed && q.KeyedByID && d.broker == "":
		return cli.Usagef("another broker carries the queue %s, whose key is $id; name it with --broker", q.Name)
	}
	d.relay, d.scope, d.as, d.header = r.Relayed, r.Scope, r.Name, r.Header
	return nil
}

// fits reports whether the flags allow a route.
func (d *destination) fits(r admin.Route) bool {
	return (d.broker == "" || d.relay == r.Relayed) &&
		(d.as == "" || d.as == r.Name) &&
		(!d.flags.Changed("scope") || d.scope == r.Scope || d.scope == "" && !r.Relayed)
}

// choose returns the only route, or else the one that the flags' defaults name.
func (d *destination) choose(routes []admin.Route) (admin.Route, bool) {
	if len(routes) == 1 {
		return routes[0], true
	}
	if d.relay {
		return routes[0], routes[0].Scope == "" // they are sorted by scope
	}
	if slices.ContainsFunc(routes, func(r admin.Route) bool { return r.Relayed }) {
		return admin.Route{}, false
	}
	if i := slices.IndexFunc(routes, func(r admin.Route) bool { return r.Name == r.Queue }); i >= 0 {
		return routes[i], true
	}
	return routes[0], !slices.ContainsFunc(routes, func(r admin.Route) bool { return r.Name != routes[0].Name })
}

// flagsFor lists the flags that select each of routes.
func flagsFor(routes []admin.Route) string {
	var options []string
	for _, r := range routes {
		option := "--as " + r.Name
		if r.Relayed {
			option = fmt.Sprintf("--broker jetstream|cloudflare --scope '%s'", r.Scope)
		}
		if !slices.Contains(options, option) {
			options = append(options, option)
		}
	}
	return strings.Join(options, ", or ")
}

// checkUnrecorded checks a destination that no consumer has recorded. The others are the queue's routes.
func (d *destination) checkUnrecorded(s *session, queue string, others []admin.Route) error {
	if !*d.allowNew {
		if err := d.refuseTypos(s, others); err != nil {
			return err
		}
	}
	switch {
	case d.broker != "" && len(others) > 0: // The consumer may be about to move there.
		s.notef("No consumer of %s has read from there yet. Those that have run are at %s.", queue, flagsFor(others))
		return nil
	case d.broker != "":
		return nil
	case len(others) > 0 && (d.as == "" || slices.ContainsFunc(others, func(r admin.Route) bool { return r.Relayed })):
		return cli.Usagef("no consumer of the queue %s reads from there; send with %s", queue, flagsFor(others))
	case d.scope != "":
		return cli.Usagef(scopeNeedsOutbox)
	}
	return d.refuseIfUnread(s, queue)
}

func (d *destination) refuseTypos(s *session, others []admin.Route) error {
	var names []string
	for _, r := range others {
		names = append(names, r.Name)
	}
	if err := checkName("queue", d.as, names, false); err != nil {
		return fmt.Errorf("%w%s", err, allowNewHint)
	}
	if d.scope == "" {
		return nil
	}
	return s.refuseTypoInScope(d.scope, allowNewHint)
}

// refuseIfUnread keeps messages out of a queue in the database that nobody seems to read, judging by
// what the tables hold.
func (d *destination) refuseIfUnread(s *session, queue string) error {
	all, err := s.admin.Status(s.ctx)
	if err != nil {
		return err
	}
	own := slices.DeleteFunc(slices.Clone(all), func(q admin.QueueStatus) bool { return q.Queue != queue })
	elsewhere := slices.ContainsFunc(own, func(q admin.QueueStatus) bool { return q.Elsewhere || q.Relayed })
	if len(own) == 0 && len(all) > 0 { // A service has one broker for all its queues.
		elsewhere = !slices.ContainsFunc(all, func(q admin.QueueStatus) bool { return !q.Elsewhere })
	}
	switch {
	case elsewhere:
		return cli.Usagef("another broker seems to carry the queue %s; name it with --broker, "+
			"and the service's --scope if it has one", queue)
	case d.as == "" && len(own) > 0 && own[0].As != "": // The queue's own name would come first.
		return cli.Usagef("the queue %s seems to be called %s in the database; say so with --as, "+
			"or pass --broker db to keep its name", queue, own[0].As)
	}
	return nil
}
