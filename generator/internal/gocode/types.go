package gocode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dave/jennifer/jen"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

func enum(f *jen.File, t *spec.Named) {
	summary := t.GoName + " is an enum. A message with any other value is not sent, and is retried if it arrives."
	if t.Open {
		summary = t.GoName + " is an open enum: a message may hold a value that is not listed."
	}
	declare(f, summary, t.Doc).Type().Id(t.GoName).String()

	var constants, names []jen.Code
	for _, v := range t.Enum {
		constants = append(constants, comment(v.Doc).Id(v.GoName).Id(t.GoName).Op("=").Lit(v.Name))
		names = append(names, jen.Id(v.GoName))
	}
	declare(f, "The values of "+t.GoName+".").Const().Defs(constants...)
	declare(f, "Known reports whether the spec lists v.").
		Func().Params(jen.Id("v").Id(t.GoName)).Id("Known").Params().Bool().Block(
		jen.Switch(jen.Id("v")).Block(jen.Case(names...).Block(jen.Return(jen.True()))),
		jen.Return(jen.False()),
	)
}

func structure(f *jen.File, t *spec.Named, summary, notes string) {
	var fields, bindings []jen.Code
	for _, field := range t.Fields {
		fields = append(fields, comment(strings.TrimSpace(field.Doc)+"\n"+Rules(field)).Id(field.GoName).Add(fieldType(field)).Tag(map[string]string{"json": tag(field)}))
		bindings = append(bindings, wire(binder(field)).Call(jen.Id("c"), jen.Lit(field.Name), jen.Op("&").Id("m").Dot(field.GoName), wireField(field)))
	}
	declare(f, summary, t.Doc, notes).Type().Id(t.GoName).Struct(fields...)

	byValue, byPointer := jen.Id("m").Id(t.GoName), jen.Id("m").Op("*").Id(t.GoName)
	declare(f, "Validate returns an error if m breaks a rule of the spec.").
		Func().Params(byValue).Id("Validate").Params().Error().Block(
		jen.Return(wire("Validate").Call(jen.Id("m"), fieldsMethod(t))))
	if slices.ContainsFunc(t.Fields, func(f *spec.Field) bool { return !fitsTag(f.Name) }) {
		declare(f, "MarshalJSON checks m and writes it, with the names that a struct tag cannot hold.").
			Func().Params(byValue).Id("MarshalJSON").Params().Params(jen.Index().Byte(), jen.Error()).Block(
			jen.Return(wire("Marshal").Call(jen.Id("m"), fieldsMethod(t))))
		declare(f, "UnmarshalJSON checks data and reads it, with the names that a struct tag cannot hold.").
			Func().Params(byPointer).Id("UnmarshalJSON").Params(jen.Id("data").Index().Byte()).Error().Block(
			jen.Return(wire("Unmarshal").Call(jen.Id("data"), jen.Id("m"), fieldsMethod(t))))
	}
	declare(f).Func().Params(byPointer).Id("fields").Params(jen.Id("c").Op("*").Add(wire("Codec"))).Block(bindings...)
}

func fieldsMethod(t *spec.Named) jen.Code { return jen.Parens(jen.Op("*").Id(t.GoName)).Dot("fields") }

// fitsTag reports whether encoding/json takes name from a struct tag.
func fitsTag(name string) bool {
	return name != "" && name != "-" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~", r)
	})
}

func tag(f *spec.Field) string {
	switch {
	case !fitsTag(f.Name):
		return "-"
	case f.Optional:
		return f.Name + ",omitzero"
	}
	return f.Name
}

// Rules says in words what a field's Go type does not.
func Rules(f *spec.Field) string {
	var parts []string
	if f.Type.Kind == spec.UUID {
		parts = append(parts, "a UUID")
	}
	bounds := func(prefix, least, greatest string) {
		switch {
		case least != "" && greatest != "":
			parts = append(parts, prefix+"from "+least+" to "+greatest)
		case least != "":
			parts = append(parts, prefix+"at least "+least)
		case greatest != "":
			parts = append(parts, prefix+"at most "+greatest)
		}
	}
	text := func(n *int) string {
		if n == nil {
			return ""
		}
		return fmt.Sprint(*n)
	}
	bounds("", f.Min, f.Max)
	bounds("of length ", text(f.MinLength), text(f.MaxLength))
	if f.Pattern != "" {
		parts = append(parts, "a match for "+f.Pattern)
	}
	if parts == nil {
		return ""
	}
	return "Must be " + strings.Join(parts, ", and ") + "."
}

// binder names the function of package wire that binds a field.
func binder(f *spec.Field) string {
	if !f.Optional {
		return "Required"
	}
	return cmp.Or(map[spec.Kind]string{spec.List: "OptionalSlice", spec.Bytes: "OptionalSlice", spec.JSON: "OptionalSlice", spec.Map: "OptionalMap"}[f.Type.Kind], "Optional")
}

// FieldType returns the Go type of a field.
func FieldType(f *spec.Field) string {
	return strings.TrimSpace(strings.TrimPrefix(jen.Var().Id("_").Add(fieldType(f)).GoString(), "var _"))
}

func fieldType(f *spec.Field) jen.Code {
	if binder(f) == "Optional" {
		return jen.Op("*").Add(goType(f.Type))
	}
	return goType(f.Type)
}

func goType(t *spec.Type) jen.Code {
	switch t.Kind {
	case spec.Enum, spec.Struct:
		return jen.Id(t.Named.GoName)
	case spec.List:
		return jen.Index().Add(goType(t.Item))
	case spec.Map:
		return jen.Map(jen.String()).Add(goType(t.Item))
	case spec.Decimal:
		return rt("Decimal")
	case spec.Date:
		return rt("Date")
	case spec.UUID:
		return jen.String()
	case spec.Timestamp:
		return jen.Qual("time", "Time")
	case spec.Bytes:
		return jen.Index().Byte()
	case spec.JSON:
		return jen.Qual("encoding/json", "RawMessage")
	}
	return jen.Id(string(t.Kind)) // string, bool and the numbers have Go's names
}

func wireType(t *spec.Type) *jen.Statement {
	name := strings.ToUpper(string(t.Kind[:1])) + string(t.Kind[1:])
	switch t.Kind {
	case spec.Enum:
		if t.Named.Open {
			return wire("OpenEnum").Types(goType(t)).Call()
		}
		return wire(name).Call(jen.Id(t.Named.GoName).Dot("Known"))
	case spec.Struct:
		return wire(name).Call(fieldsMethod(t.Named))
	case spec.List, spec.Map:
		return wire(name).Call(wireType(t.Item))
	case spec.Decimal, spec.Date:
		return wire(name).Types(goType(t)).Call()
	case spec.UUID, spec.JSON:
		name = strings.ToUpper(name)
	}
	return wire(name).Call()
}

func wireField(f *spec.Field) jen.Code {
	s := wireType(f.Type)
	bound := func(method, value string) {
		if value != "" && f.Type.Kind == spec.Decimal {
			s.Dot(method).Call(jen.Lit(value))
		} else if value != "" {
			s.Dot(method).Call(jen.Id(value))
		}
	}
	bound("Min", f.Min)
	bound("Max", f.Max)
	if f.MinLength != nil {
		s.Dot("MinLength").Call(jen.Lit(*f.MinLength))
	}
	if f.MaxLength != nil {
		s.Dot("MaxLength").Call(jen.Lit(*f.MaxLength))
	}
	if f.Pattern != "" {
		s.Dot("Pattern").Call(jen.Lit(f.Pattern))
	}
	return s
}
