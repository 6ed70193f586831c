package importer

import (
	"math/big"
	"regexp"
	"strconv"

	"github.com/qgen-go/qgen/generator/internal/spec"
)

// This file turns the keywords of a JSON Schema that narrow a type into the rules of a field.

// addLengths adds min_length and max_length from the schema's two keywords for them. It leaves out a
// length that a spec would refuse.
func addLengths(s *shape, schema merged, minKeyword, maxKeyword string) {
	least := 0
	for _, side := range []struct{ key, keyword string }{{"min_length", minKeyword}, {"max_length", maxKeyword}} {
		n, err := strconv.Atoi(schema.get(side.keyword).Text())
		if err == nil && least <= n && n <= spec.LargestMaxMessageSize {
			s.rules = append(s.rules, rule{side.key, strconv.Itoa(n)})
			least = n
		}
	}
}

func (c *converter) addPattern(s *shape, pattern value) {
	if _, err := regexp.Compile(pattern.Text()); err != nil {
		c.report.warnf(pattern.place(), "Go has no such pattern, so it is left out: %v", err)
	} else if pattern.Text() != "" {
		s.rules = append(s.rules, rule{"pattern", pattern.Text()})
	}
}

// A boundSide is the lower or the upper bound of a number.
type boundSide struct {
	key                       string // in a spec
	keyword, exclusiveKeyword string // in a schema
	inward                    int    // the step from the bound towards the values that it allows
}

var boundSides = []boundSide{
	{key: "min", keyword: "minimum", exclusiveKeyword: "exclusiveMinimum", inward: 1},
	{key: "max", keyword: "maximum", exclusiveKeyword: "exclusiveMaximum", inward: -1},
}

var boundText = regexp.MustCompile(`^-?[0-9.]{1,40}([eE][-+]?[0-9]{1,3})?$`)

func (c *converter) addBounds(s *shape, schema merged) {
	for _, side := range boundSides {
		// In draft 4 the exclusive keyword is a boolean. In later drafts it is the bound itself.
		bound := schema.get(side.keyword)
		exclusive := schema.get(side.exclusiveKeyword)
		isExclusive := exclusive.Text() == "true"
		if boundText.MatchString(exclusive.Text()) {
			bound = exclusive
			isExclusive = true
		}
		if boundText.MatchString(bound.Text()) {
			c.addBound(s, side, bound, isExclusive)
		}
	}
}

func (c *converter) addBound(s *shape, side boundSide, bound value, isExclusive bool) {
	exact, ok := new(big.Rat).SetString(bound.Text())
	rounded, err := strconv.ParseFloat(bound.Text(), 64)
	if !ok || err != nil {
		return
	}
	if s.kind == spec.Float64 {
		s.rules = append(s.rules, rule{side.key, strconv.FormatFloat(rounded, 'g', -1, 64)})
		if isExclusive {
			c.report.warnf(bound.place(), "a spec's bounds are inclusive, so %s itself is allowed too", bound.Text())
		}
		return
	}

	// For an integer, find the nearest whole number that the bound allows.
	step := big.NewInt(int64(side.inward))
	whole := new(big.Int).Quo(exact.Num(), exact.Denom())
	order := new(big.Rat).SetInt(whole).Cmp(exact)
	if order == -side.inward || order == 0 && isExclusive {
		whole.Add(whole, step)
	}

	// Keep the bound only if it narrows the type, which it does if the type has the value just outside it.
	bits := 64
	if s.kind == spec.Int32 {
		bits = 32
	}
	justOutside := new(big.Int).Sub(whole, step)
	if _, err := strconv.ParseInt(justOutside.String(), 10, bits); err == nil {
		s.rules = append(s.rules, rule{side.key, whole.String()})
	}
}
