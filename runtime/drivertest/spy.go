package drivertest

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/qgen-go/qgen/runtime/driver"
)

var errInjected = errors.New("injected fault")

// A spy stands between the runtime and the pair. It reports settlements, takes the wait out of
// retries, and asks the rig for faults.
type spy struct {
	driver.Broker
	driver.Store
	rig *rig
}

// around runs op unless there is a fault before it. A fault after it is a lost reply.
func around[T any](r *rig, name string, op func() (T, error)) (T, error) {
	var zero T
	if err := r.fault(name); err != nil {
		return zero, err
	}
	v, err := op()
	if lost := r.fault("after " + name); lost != nil {
		return zero, lost
	}
	return v, err
}

func (s *spy) Send(ctx context.Context, q driver.Queue, batch []driver.Outgoing) error {
	_, err := around(s.rig, "Send", func() (any, error) { return nil, s.Broker.Send(ctx, q, batch) })
	return err
}

func (s *spy) Lookup(ctx context.Context, scope, key string) (driver.Claim, error) {
	return around(s.rig, "Lookup", func() (driver.Claim, error) { return s.Store.Lookup(ctx, scope, key) })
}

func (s *spy) Acquire(ctx context.Context, b driver.Bid) (bool, error) {
	return around(s.rig, "Acquire", func() (bool, error) { return s.Store.Acquire(ctx, b) })
}

func (s *spy) Renew(ctx context.Context, b driver.Bid) (bool, error) {
	return around(s.rig, "Renew", func() (bool, error) { return s.Store.Renew(ctx, b) })
}

func (s *spy) Complete(ctx context.Context, b driver.Bid, route driver.Route, work func(driver.Tx) error) (bool, error) {
	if inner := work; inner != nil {
		work = func(tx driver.Tx) error { return cmp.Or(inner(tx), s.rig.fault("commit")) }
	}
	return around(s.rig, "Complete", func() (bool, error) { return s.Store.Complete(ctx, b, route, work) })
}

func (s *spy) CompleteGroup(ctx context.Context, bids []driver.Bid, route driver.Route, work func(int, driver.Tx) error) ([]driver.Member, error) {
	members, err := make([]driver.Member, len(bids)), s.rig.fault("CompleteGroup")
	store, ok := s.Store.(driver.Grouper)
	if !ok || err != nil {
		return members, cmp.Or(err, errors.ErrUnsupported)
	}
	members, err = store.CompleteGroup(ctx, bids, route, work)
	return members, cmp.Or(err, s.rig.fault("after CompleteGroup"))
}

func (s *spy) Bury(ctx context.Context, d driver.DeadLetter, from driver.Origin) error {
	_, err := around(s.rig, "Bury", func() (any, error) { return nil, s.Store.Bury(ctx, d, from) })
	return err
}

func (s *spy) TakeSlot(ctx context.Context, slot driver.Slot) (bool, error) {
	return around(s.rig, "TakeSlot", func() (bool, error) { return s.Store.TakeSlot(ctx, slot) })
}

func (s *spy) Subscribe(ctx context.Context, c driver.Consumer) (driver.Subscription, error) {
	sub, err := s.Broker.Subscribe(ctx, c)
	return &spiedSubscription{sub, s.rig}, err
}

type spiedSubscription struct {
	driver.Subscription
	rig *rig
}

func (s *spiedSubscription) Fetch(ctx context.Context, limit int) ([]*driver.Message, error) {
	return around(s.rig, "Fetch", func() ([]*driver.Message, error) { return s.Subscription.Fetch(ctx, limit) })
}

func (s *spiedSubscription) Extend(ctx context.Context, msgs []*driver.Message) error {
	_, err := around(s.rig, "Extend", func() (any, error) { return nil, s.Subscription.Extend(ctx, msgs) })
	return err
}

func (s *spiedSubscription) Settle(ctx context.Context, settlements []driver.Settlement) error {
	prompt := slices.Clone(settlements)
	for i := range prompt {
		if prompt[i].Action == driver.Retry {
			prompt[i].Delay = 0
		}
	}
	if _, err := around(s.rig, "Settle", func() (any, error) { return nil, s.Subscription.Settle(ctx, prompt) }); err != nil {
		return err
	}
	for _, each := range settlements {
		if each.Action != driver.HandBack {
			s.rig.settled <- each
		} else if len(s.rig.handed) < cap(s.rig.handed)/2 {
			s.rig.handed <- each
		}
	}
	return nil
}

// The spy passes on each optional interface, and answers for an adapter that lacks it as that allows.

func (s *spy) Attempts(ctx context.Context, scope, queue, id string) (driver.Attempts, error) {
	log, ok := s.Store.(driver.AttemptLog)
	if !ok {
		return driver.Attempts{}, errors.ErrUnsupported
	}
	return around(s.rig, "Attempts", func() (driver.Attempts, error) { return log.Attempts(ctx, scope, queue, id) })
}

func (s *spy) RecordAttempts(ctx context.Context, scope, queue, id string, a driver.Attempts) error {
	log, ok := s.Store.(driver.AttemptLog)
	if !ok {
		return errors.ErrUnsupported
	}
	_, err := around(s.rig, "RecordAttempts", func() (any, error) {
		return nil, log.RecordAttempts(ctx, scope, queue, id, a)
	})
	return err
}

func (s *spy) ForgetAttempts(ctx context.Context, scope, queue string, ids []string) error {
	log, ok := s.Store.(driver.AttemptLog)
	if !ok {
		return errors.ErrUnsupported
	}
	return log.ForgetAttempts(ctx, scope, queue, ids)
}

func (s *spy) Attach(ctx context.Context, r driver.Route, queues []driver.Queue) (driver.Attachment, error) {
	if store, ok := s.Store.(driver.Attacher); ok {
		return store.Attach(ctx, r, queues)
	}
	return noAttachment{}, nil
}

type noAttachment struct{}

func (noAttachment) Ready(context.Context) error { return nil }
func (noAttachment) Close() error                { return nil }
