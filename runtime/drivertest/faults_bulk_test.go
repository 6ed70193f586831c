package drivertest_test

import "github.com/qgen-go/qgen/runtime/driver"

func (a *adapter) FetchesInBulk() {}

var bulkFaults = contract{
	"take up to [MaxBulkCount] messages in a call of Fetch, Extend and Settle": {
		{"refuses a large extension", "bulk/one call", errBroken.Error(), func(a *adapter) {
			a.extend = func(c ctx, s driver.Subscription, msgs messages) error {
				if len(msgs) > driver.MaxBatchCount {
					return errBroken
				}
				return s.Extend(c, msgs)
			}
		}},
		{"settles only a hundred", "bulk/one call", "no message came", func(a *adapter) {
			a.settle = func(c ctx, s driver.Subscription, all []driver.Settlement) error {
				return s.Settle(c, all[:min(len(all), driver.MaxBatchCount)])
			}
		}},
	},
	"Fetch must keep within [MaxBulkBytes]": {
		{"fetches whatever is due", "bulk/a fetch keeps", "more than MaxBulkBytes", func(a *adapter) {
			a.fetch = func(c ctx, s driver.Subscription, limit int) (messages, error) {
				msgs, err := s.Fetch(c, limit)
				more, _ := s.(driver.Poller).Poll(c, limit-len(msgs))
				return append(msgs, more...), err
			}
		}},
	},
}
