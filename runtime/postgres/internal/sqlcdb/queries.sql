-- name: Charge :exec
INSERT INTO charges (order_id, tags) VALUES ($1, $2);

-- name: Tags :one
SELECT tags FROM charges WHERE order_id = $1;

-- name: Orders :many
SELECT order_id FROM charges ORDER BY order_id;

-- name: CopyCharges :copyfrom
INSERT INTO charges (order_id) VALUES ($1);

-- name: ChargeEach :batchone
INSERT INTO charges (order_id) VALUES ($1) RETURNING order_id;
