package drivertest

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/qgen-go/qgen/runtime"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/wire"
)

// newestWinsTests run under newest_wins, with and without group_commit.
var newestWinsTests = testGroup{
	"shuffled versions with failures and duplicates end at the newest": shuffledVersionsEndAtTheNewest,
}

// A balance is a message that sets an account to a version.
type balance struct{ Account, Version int64 }

var balanceMessage = &wire.Message[balance]{
	Name: "Balance",
	Key:  []wire.Path{{"account"}, {"version"}},
	Fields: func(m *balance, c *wire.Codec) {
		wire.Required(c, "account", &m.Account, wire.Int64())
		wire.Required(c, "version", &m.Version, wire.Int64())
	},
}

func shuffledVersionsEndAtTheNewest(f *fixture) {
	const accounts, versions = 4, 12
	f.queue.NewestWins = &wire.NewestWins{
		By:      []wire.Scalar{wire.ScalarAt(wire.Int64(), "account")},
		Version: wire.Path{"version"},
	}
	f.settings.MaxBatchSize = 10 // so that several groups run at once
	must(f.db.ExecContext(f.ctx, "CREATE TABLE accounts (id INTEGER PRIMARY KEY, n INTEGER NOT NULL)"))(f)

	var msgs []balance
	for account := range int64(accounts) {
		must(f.db.ExecContext(f.ctx, fmt.Sprintf("INSERT INTO accounts VALUES (%d, 0)", account)))(f)
		for version := range int64(versions) {
			msgs = append(msgs, balance{account, version + 1})
		}
		msgs = append(msgs, balance{account, versions})
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(msgs), func(i, j int) { msgs[i], msgs[j] = msgs[j], msgs[i] })
	f.noError(runtime.SendBatch(f.ctx, f.broker, f.queue, balanceMessage, msgs, nil))

	consumer := runtime.NewConsumer(f.queue, f.settings, runtime.Transactional(balanceMessage, setBalance))
	f.run(consumer)
	f.run(consumer)
	for acks := 0; acks < len(msgs); {
		if f.nextSettlement().Action == driver.Ack {
			acks++
		}
	}

	// The last message is stale for certain.
	f.noError(runtime.Send(f.ctx, f.broker, f.queue, balanceMessage, balance{0, -1}, nil))
	f.wantAcks(1)

	var got []int
	f.noError(f.db.SelectContext(f.ctx, &got, "SELECT n FROM accounts"))
	f.equal("the last version of each account", got, []int{versions, versions, versions, versions})
	f.wantEffects()
	f.wantNoDeadLetter()
}

// setBalance writes a version to its account, and leaves an effect if the account had a higher one. Every third
// version then fails at its first attempt.
func setBalance(ctx context.Context, tx runtime.Tx, msg balance, d runtime.Delivery) error {
	const update = "UPDATE accounts SET n = ? WHERE id = ? AND n < ?"
	result, err := tx.ExecContext(ctx, tx.Rebind(update), msg.Version, msg.Account, msg.Version)
	if err != nil {
		return err
	}
	if updated, err := result.RowsAffected(); err == nil && updated == 0 {
		return insertEffect(ctx, tx, fmt.Sprintf("%+v ran after a newer version", msg))
	}
	if msg.Version%3 == 0 && d.Attempt == 1 {
		return errInjected
	}
	return nil
}
