// Package style holds the checks of this repository's Go source for which golangci-lint has no linter.
package style
