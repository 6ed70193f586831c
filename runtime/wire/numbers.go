package wire

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

// A Number is the type int32, int64 or float64.
type Number[T int32 | int64 | float64] struct{ min, max T }

// Int32 returns the type int32.
func Int32() Number[int32] { return Number[int32]{math.MinInt32, math.MaxInt32} }

// Int64 returns the type int64.
func Int64() Number[int64] { return Number[int64]{math.MinInt64, math.MaxInt64} }

// Float64 returns the type float64.
func Float64() Number[float64] { return Number[float64]{-math.MaxFloat64, math.MaxFloat64} }

// Min sets the least value.
func (t Number[T]) Min(n T) Number[T] { t.min = n; return t }

// Max sets the greatest value.
func (t Number[T]) Max(n T) Number[T] { t.max = n; return t }

// Code implements [Type].
func (t Number[T]) Code(c *Codec, v *T) {
	switch v := any(v).(type) {
	case *float64:
		codeFloat(c, v)
	case *int64:
		codeInt(c, v, 64)
	case *int32:
		codeInt(c, v, 32)
	}
	switch {
	case *v < t.min:
		c.fail("must be at least %v", t.min)
	case *v > t.max:
		c.fail("must be at most %v", t.max)
	}
}

func codeInt[T int32 | int64](c *Codec, v *T, bits int) {
	if c.mode != decoding {
		c.out = strconv.AppendInt(c.out, int64(*v), 10)
	} else if t, ok := c.expect('0', "an integer"); ok {
		n, err := strconv.ParseInt(string(t.text), 10, bits)
		if err != nil {
			c.fail("must be an integer of %d bits, with no fraction or exponent", bits)
		}
		*v = T(n)
	}
}

func codeFloat(c *Codec, v *float64) {
	if c.mode != decoding {
		format := byte('f')
		if abs := math.Abs(*v); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
			format = 'e'
		}
		c.out = strconv.AppendFloat(c.out, *v, format, -1, 64)
	} else if t, ok := c.expect('0', "a number"); ok {
		*v, _ = strconv.ParseFloat(string(t.text), 64) // the only error is a range error, which gives an infinity
	}
	if math.IsInf(*v, 0) || math.IsNaN(*v) {
		c.fail("must be a finite float64")
	}
}

// Bool returns the type bool.
func Bool() Type[bool] { return boolean{} }

type boolean struct{}

func (boolean) Code(c *Codec, v *bool) {
	if c.mode != decoding {
		c.out = strconv.AppendBool(c.out, *v)
	} else if *v = c.tokens[c.at].kind == 't'; !*v {
		c.expect('f', "true or false")
	}
}

// A DecimalType is the type decimal: an exact number, written as a string.
type DecimalType[T ~string] struct{ min, max string }

// Decimal returns the type decimal.
func Decimal[T ~string]() DecimalType[T] { return DecimalType[T]{} }

// Min sets the least value.
func (t DecimalType[T]) Min(n string) DecimalType[T] { t.min = n; return t }

// Max sets the greatest value.
func (t DecimalType[T]) Max(n string) DecimalType[T] { t.max = n; return t }

// Code implements [Type].
func (t DecimalType[T]) Code(c *Codec, v *T) {
	const what = `a decimal in a string, such as "12.50"`
	switch s := string(codeText(c, v, what, canonicalDecimal)); {
	case !c.checking():
	case !isDecimal(s):
		c.fail("must be %s", what)
	case t.min != "" && compareDecimals(s, t.min) < 0:
		c.fail("must be at least %s", t.min)
	case t.max != "" && compareDecimals(s, t.max) > 0:
		c.fail("must be at most %s", t.max)
	}
}

func isDecimal(s string) bool {
	whole, fraction, point := strings.Cut(strings.TrimPrefix(s, "-"), ".")
	return isDigits(whole) && (whole == "0" || whole[0] != '0') && (!point || isDigits(fraction))
}

func isDigits(s string) bool { return s != "" && strings.TrimLeft(s, "0123456789") == "" }

func canonicalDecimal(s string) string {
	if strings.Contains(s, ".") {
		s = strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
	}
	if s == "-0" {
		return "0"
	}
	return s
}

func compareDecimals(a, b string) int {
	a, aNegative := strings.CutPrefix(canonicalDecimal(a), "-")
	b, bNegative := strings.CutPrefix(canonicalDecimal(b), "-")
	switch {
	case aNegative && bNegative:
		a, b = b, a
	case aNegative:
		return -1
	case bNegative:
		return 1
	}
	aWhole, _, _ := strings.Cut(a, ".")
	bWhole, _, _ := strings.Cut(b, ".")
	return cmp.Or(cmp.Compare(len(aWhole), len(bWhole)), cmp.Compare(a, b))
}
