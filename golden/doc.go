// Package golden has only tests. Its reference spec is also the example in the docs.
package golden

//go:generate go tool qgen export markdown shop/queues.yaml --out ../docs/example-contract.md
