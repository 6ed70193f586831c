// Worker is a Cloudflare Worker in Go. It checks a Shopify-style webhook and queues it; one consumer
// writes the order to D1, and another calls a warehouse that takes one request at a time.
//
//	npm ci && npm start
package main

//go:generate go tool qgen generate queues.yaml --handlers none
//go:generate go tool qgen export wrangler queues.yaml
