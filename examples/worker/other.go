//go:build !js

package main

import "log"

func main() { log.Fatal("this is a Cloudflare Worker; run it with: npm ci && npm start") }
