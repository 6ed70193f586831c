// Package importer starts a spec from an AsyncAPI document or from sample payloads.
//
// It works in two steps. A reader (asyncapi.go with schema.go, or samples.go) describes the source's
// types as shapes. A draft (draft.go and write.go) then writes the shapes down as a spec, with names
// that are valid and distinct, also in Go.
package importer

import (
	"fmt"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/yamltree"
)

// A shape is a type as the source describes it.
type shape struct {
	place    place
	kind     spec.Kind // empty while nothing is known
	nullable bool
	item     *shape   // of a list or a map
	fields   []*field // of a struct
	values   []string // of an enum
	rules    []rule
	nameHint string // what the source calls the type, if anything
	doc      string
	// extension is the x-qgen of a type that qgen has exported. Its members are keys of a spec.
	extension *yamltree.Node

	hasLargeInteger bool // whether a sample had an integer here that a float would round
	hasEmptyString  bool // whether a sample had "" here, which cannot be part of a key

	name string // the name in the spec, once the type has been declared
	// These two are true while the shape's own fields are being visited. They show that a type holds itself.
	beingConverted, beingWritten bool
}

// A rule is a key of a field in a spec, such as min or pattern, with its value.
type rule struct{ key, value string }

// A field is a member of a struct.
type field struct {
	name      string
	doc       string
	shape     *shape
	optional  bool
	extension *yamltree.Node // the member's x-qgen
}

// canBeAbsent reports whether a body can lack the member, or have null for it.
func (f *field) canBeAbsent() bool { return f.optional || f.shape.nullable }

// A place is a position in one of the source's files.
type place struct {
	file string
	pos  spec.Pos
}

// A reporter collects the findings of an import, which can be in several files.
type reporter struct{ findings []finding.Finding }

func (r *reporter) add(severity finding.Severity, at place, message string) {
	r.findings = append(r.findings, finding.New(at.file, at.pos, severity, "import", message))
}

func (r *reporter) warnf(at place, format string, args ...any) {
	r.add(finding.Warning, at, fmt.Sprintf(format, args...))
}

func (r *reporter) errorf(at place, format string, args ...any) {
	r.add(finding.Error, at, fmt.Sprintf(format, args...))
}

func (r *reporter) failed() bool { return finding.HasError(r.findings) }
