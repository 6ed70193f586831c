package gocode

import (
	"github.com/dave/jennifer/jen"

	"github.com/qgen-go/qgen/generator/internal/gonames"
	"github.com/qgen-go/qgen/generator/internal/spec"
)

// This file writes the calls into package wire that tie each field to its member and its rules.
// Package payload makes the same calls at run time, without generated code.

// fieldBinding returns a call such as wire.Required(c, "amount", &m.Amount, wire.Int64().Min(1)).
func fieldBinding(f *spec.Field) jen.Code {
	target := jen.Op("&").Id("m").Dot(gonames.Field(f))
	return wireName(bindFunction(f)).Call(jen.Id("c"), jen.Lit(f.Name), target, wireTypeWithRules(f))
}

// bindFunction names the function of package wire that binds a field.
func bindFunction(f *spec.Field) string {
	switch {
	case !f.Optional:
		return "Required"
	case isSlice(f.Type):
		return "OptionalSlice"
	case f.Type.Kind == spec.Map:
		return "OptionalMap"
	}
	return "Optional"
}

// wireType returns the call that makes the wire.Type of t.
func wireType(t *spec.Type) *jen.Statement {
	constructor := wireName(gonames.Pascal(string(t.Kind))) // such as wire.Int64 or wire.UUID
	switch t.Kind {
	case spec.Enum:
		if t.Named.Open {
			return wireName("OpenEnum").Types(goType(t)).Call()
		}
		return constructor.Call(jen.Id(gonames.Type(t.Named)).Dot("Known"))
	case spec.Struct:
		return constructor.Call(fieldsMethod(t.Named))
	case spec.List, spec.Map:
		return constructor.Call(wireType(t.Item))
	case spec.Decimal, spec.Date:
		return constructor.Types(goType(t)).Call()
	}
	return constructor.Call()
}

func wireTypeWithRules(f *spec.Field) jen.Code {
	call := wireType(f.Type)
	if f.Min != "" {
		call.Dot("Min").Call(boundValue(f.Type, f.Min))
	}
	if f.Max != "" {
		call.Dot("Max").Call(boundValue(f.Type, f.Max))
	}
	if f.MinLength != nil {
		call.Dot("MinLength").Call(jen.Lit(*f.MinLength))
	}
	if f.MaxLength != nil {
		call.Dot("MaxLength").Call(jen.Lit(*f.MaxLength))
	}
	if f.Pattern != "" {
		call.Dot("Pattern").Call(jen.Lit(f.Pattern))
	}
	return call
}

// boundValue writes the bound of a decimal as a string, and any other bound as a number.
func boundValue(t *spec.Type, bound string) jen.Code {
	if t.Kind == spec.Decimal {
		return jen.Lit(bound)
	}
	return jen.Id(bound)
}
