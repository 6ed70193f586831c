package breaking

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// A direction says which version writes the messages that the other version reads.
type direction int

const (
	oldToNew direction = iota // old producers, and a new consumer
	newToOld                  // new producers, and an old consumer
)

// A compatibility checks, in one direction, that the reader's spec accepts whatever the writer's allows.
// Its findings describe each change from old to new, whichever of the two is the writer.
type compatibility struct {
	reporter  *reporter
	direction direction
	checked   map[structPair]bool // so that a type that holds itself is checked once
}

type structPair struct {
	writer, reader *spec.Named
	discriminator  string
}

func newCompatibility(r *reporter, d direction) *compatibility {
	return &compatibility{reporter: r, direction: d, checked: map[structPair]bool{}}
}

// checkStruct compares two structs. It skips the member called discriminator, which the writer always
// fills with the tag.
func (c *compatibility) checkStruct(writer, reader *spec.Named, discriminator string) {
	pair := structPair{writer: writer, reader: reader, discriminator: discriminator}
	if c.checked[pair] {
		return
	}
	c.checked[pair] = true

	writtenFields := fieldsByName(writer)
	for _, read := range reader.Fields {
		if discriminator != "" && read.Name == discriminator {
			continue
		}
		written := writtenFields[read.Name]
		problem := c.fieldProblem(written, read)
		if problem == "" {
			continue
		}

		if c.direction == oldToNew {
			broken := oldMessagesRefused
			if written == nil {
				broken = broken.withAdvice("add it as optional, and require it once every producer sends it")
			}
			subject := reader.Name + "." + read.Name
			c.reporter.errorf(broken, subject, read.Pos, "%s %s", subject, problem)
			continue
		}
		at := writer.Pos // Findings point into the new spec, which is now the writer's.
		if written != nil {
			at = written.Pos
		}
		subject := writer.Name + "." + read.Name
		c.reporter.errorf(newMessagesRefused, subject, at, "%s %s", subject, problem)
	}
}

func fieldsByName(t *spec.Named) map[string]*spec.Field {
	fields := map[string]*spec.Field{}
	for _, f := range t.Fields {
		fields[f.Name] = f
	}
	return fields
}

// fieldProblem says why the reader can refuse what the writer sends for a field, or returns "".
// written is nil if the writer does not have the field.
func (c *compatibility) fieldProblem(written, read *spec.Field) string {
	switch {
	case written == nil && read.Optional:
		return ""
	case written == nil:
		return c.wording("is new and required", "was required and is gone")
	case written.Optional && !read.Optional:
		return c.wording("is now required", "is no longer required")
	}
	return c.valueProblem(written, read)
}

// wording returns the text that describes a problem in the direction that is being checked.
func (c *compatibility) wording(ifOldWrites, ifNewWrites string) string {
	if c.direction == oldToNew {
		return ifOldWrites
	}
	return ifNewWrites
}

// describeChange returns "goes from <label><old> to <new>".
func (c *compatibility) describeChange(label string, written, read any) string {
	old, now := written, read
	if c.direction == newToOld {
		old, now = read, written
	}
	return fmt.Sprintf("goes from %s%v to %v", label, old, now)
}

// valueProblem says why a value of written can fail to be a value of read, or returns "".
func (c *compatibility) valueProblem(written, read *spec.Field) string {
	from, to := written.Type.Kind, read.Type.Kind
	integerToNumber := from.IsInteger() && (to.IsInteger() || to == spec.Float64)
	switch {
	case to == spec.JSON, isJSONString(from) && acceptsAnyString(read):
		return ""
	case from == spec.Enum && !written.Type.Named.Open && (to == spec.Enum || to == spec.String):
		return c.enumProblem(written.Type.Named, read)
	case from == spec.Enum && to == spec.Enum:
		return c.describeChange("", "an open enum", "a closed one")
	case from != to && !integerToNumber:
		return c.describeChange("", written.Type, read.Type)
	case from == spec.Struct:
		c.checkStruct(written.Type.Named, read.Type.Named, "") // Its fields get findings of their own.
	case from == spec.List, from == spec.Map:
		if problem := c.valueProblem(written.Item(), read.Item()); problem != "" {
			return "has an item that " + problem
		}
	}
	return c.rulesProblem(written, read)
}

// isJSONString reports whether every value of a kind is a string in JSON.
func isJSONString(kind spec.Kind) bool { return jsonTypeOf(kind) == "string" }

// jsonTypeOf returns what the values of a kind are in JSON.
func jsonTypeOf(kind spec.Kind) string {
	switch kind {
	case spec.Int32, spec.Int64, spec.Float64:
		return "number"
	case spec.Struct, spec.Map:
		return "object"
	case spec.List:
		return "array"
	case spec.Bool:
		return "boolean"
	case spec.JSON:
		return "any"
	}
	return "string"
}

func acceptsAnyString(f *spec.Field) bool {
	if f.Type.Kind == spec.Enum {
		return f.Type.Named.Open
	}
	canBeEmpty := f.MinLength == nil || *f.MinLength == 0
	return f.Type.Kind == spec.String && f.Pattern == "" && canBeEmpty && f.MaxLength == nil
}

func (c *compatibility) enumProblem(written *spec.Named, read *spec.Field) string {
	for _, value := range written.Enum {
		if !read.Accepts(value.Name) {
			return c.wording("can no longer be ", "can now be ") + strconv.Quote(value.Name)
		}
	}
	return ""
}

// rulesProblem names the first rule of read that is stricter than that of written, or returns "".
func (c *compatibility) rulesProblem(written, read *spec.Field) string {
	if read.Pattern != "" && read.Pattern != written.Pattern {
		return c.describeChange("the pattern ", strconv.Quote(written.Pattern), strconv.Quote(read.Pattern))
	}
	writtenMin, writtenMax := written.Bounds()
	readMin, readMax := read.Bounds()
	writtenMinLength, writtenMaxLength := written.Lengths()
	readMinLength, readMaxLength := read.Lengths()
	return cmp.Or(
		c.boundProblem("min ", writtenMin, readMin, below),
		c.boundProblem("max ", writtenMax, readMax, above),
		c.boundProblem("min_length ", cmp.Or(writtenMinLength, "0"), cmp.Or(readMinLength, "0"), below),
		c.boundProblem("max_length ", writtenMaxLength, readMaxLength, above),
	)
}

// These are the results of [big.Rat.Cmp].
const (
	below = -1
	above = 1
)

// boundProblem describes a writer's bound that lies on the wrong side of the reader's, or returns "".
// An empty bound is no bound.
func (c *compatibility) boundProblem(label, written, read string, wrongSide int) string {
	readBound, readIsBounded := new(big.Rat).SetString(read)
	if !readIsBounded {
		return ""
	}
	writtenBound, writtenIsBounded := new(big.Rat).SetString(written)
	if writtenIsBounded && writtenBound.Cmp(readBound) != wrongSide {
		return ""
	}
	return c.describeChange(label, cmp.Or(written, "none"), read)
}
