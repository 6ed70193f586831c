// A module of its own, so that Cloudflare's client is no dependency of qgen's users.
module github.com/qgen-go/qgen/runtime/cloudflare/proof

go 1.26.0

require (
	github.com/cloudflare/cloudflare-go/v7 v7.16.0
	github.com/qgen-go/qgen v0.0.0
)

require (
	github.com/tidwall/gjson v1.14.4 // indirect
	github.com/tidwall/match v1.1.1 // indirect
	github.com/tidwall/pretty v1.2.1 // indirect
	github.com/tidwall/sjson v1.2.5 // indirect
)

replace github.com/qgen-go/qgen => ../../..
