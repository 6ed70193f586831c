package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/qgen-go/qgen/runtime"
)

// placeOrder writes an order and sends its message in one transaction. The message waits in the
// outbox, so it reaches JetStream if and only if the order is there.
func placeOrder(pool *pgxpool.Pool, cfg runtime.Config) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		order := OrderPlaced{Item: r.FormValue("item")}

		err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			row := tx.QueryRow(ctx, `INSERT INTO orders (item) VALUES ($1) RETURNING id`, order.Item)
			if err := row.Scan(&order.OrderID); err != nil {
				return err
			}
			return NewOrdersProducer(cfg.Sender(tx)).SendOrderPlaced(ctx, order)
		})

		switch {
		case errors.Is(err, runtime.ErrInvalid):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			slog.ErrorContext(ctx, "cannot place an order", "error", err)
			http.Error(w, "try again", http.StatusServiceUnavailable)
		default:
			w.WriteHeader(http.StatusCreated)
			_, _ = fmt.Fprintln(w, order.OrderID)
		}
	}
}
