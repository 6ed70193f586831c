// Package schemas holds the JSON Schema of a spec, for editors.
package schemas

import _ "embed"

//go:generate go test ../generator/internal/spec -run TestSchemaIsCurrent -update

//go:embed queues.schema.json
var spec string

// Spec returns the schema. It follows draft 2020-12, and refers to no other file.
func Spec() string { return spec }
