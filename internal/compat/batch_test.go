package compat_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// batched has today's service, with batch: true on its queue payments.
var batched = build{"batched", sync.OnceValue(compileBatched)}

func compileBatched() error {
	spec, err := os.ReadFile("release1/service/queues.yaml")
	if err != nil {
		return err
	}
	const before, after = "{effect: transactional}", "{effect: transactional, batch: true, max_batch_size: 1000}"
	changed := filepath.Join(scratch, "queues.yaml")
	if err := os.WriteFile(changed, bytes.Replace(spec, []byte(before), []byte(after), 1), 0o600); err != nil {
		return err
	}

	code, err := generateInto("batched", changed)
	overlay, overlayErr := writeOverlay("batched", map[string]string{
		"release1/service/queues.gen.go":    code,
		"release1/service/batch_handler.go": "testdata/batch_handler.go.txt",
	})
	if err := errors.Join(err, overlayErr); err != nil {
		return err
	}
	return goBuild(".", "batched", "-overlay="+overlay, "./release1/service")
}

// TestABatchHandlerBesideTheRelease has a batch handler and the release's handler consume one queue.
func TestABatchHandlerBesideTheRelease(t *testing.T) {
	ok(t, release.compile())
	ok(t, batched.compile())
	onEachStore(t, func(t *testing.T, s store) {
		t.Parallel()
		db := s.create(t)
		db.exec(`CREATE TABLE effects (kind VARCHAR(20), order_id BIGINT, build VARCHAR(20))`)
		shop := newService(db)

		// A backlog makes calls with several messages certain.
		backlog, orders := ordersFrom(0, 20)
		shop.send(release, backlog...)
		shop.start(batched, "consume")
		db.await(`SELECT DISTINCT build FROM effects WHERE kind = 'call'`, batched.name)
		shop.start(release, "consume")
		traffic := shop.startTraffic(1000, release)
		db.await(`SELECT DISTINCT build FROM effects WHERE kind = 'charge'`, batched.name, release.name)
		orders = append(orders, traffic.stop()...)

		// Both now compete for the keys, as each order is sent twice at once.
		burst, more := ordersFrom(100, 40)
		var sending sync.WaitGroup
		for _, b := range []build{release, batched} {
			producer := shop.start(b, "send")
			sending.Go(func() {
				defer producer.stop()
				for _, c := range burst {
					_ = producer.input.Encode(c) // If the producer has died, its stop reports that.
				}
			})
		}
		sending.Wait()

		db.await(`SELECT lane FROM qgen_messages`)
		shop.awaitCharged(append(orders, more...)...)
		db.expect(openLettersQuery)
		t.Logf("effects: %q", db.rows(`SELECT kind, build, COUNT(*) FROM effects GROUP BY kind, build`))
	})
}

// ordersFrom returns count charges and their orders. Every tenth fails its first attempt.
func ordersFrom(first, count int) (charges []charge, orders []int) {
	for id := first; id < first+count; id++ {
		c := order(id)
		c.Flaky = id%10 == 5
		charges = append(charges, c)
		orders = append(orders, id)
	}
	return charges, orders
}
