package wire

import (
	"math"
	"strconv"
)

// A Number is the type int32, int64 or float64.
type Number[T int32 | int64 | float64] struct{ min, max T }

// Int32 returns the type int32.
func Int32() Number[int32] { return Number[int32]{min: math.MinInt32, max: math.MaxInt32} }

// Int64 returns the type int64.
func Int64() Number[int64] { return Number[int64]{min: math.MinInt64, max: math.MaxInt64} }

// Float64 returns the type float64.
func Float64() Number[float64] { return Number[float64]{min: -math.MaxFloat64, max: math.MaxFloat64} }

// Min sets the least value.
func (t Number[T]) Min(n T) Number[T] {
	t.min = n
	return t
}

// Max sets the greatest value.
func (t Number[T]) Max(n T) Number[T] {
	t.max = n
	return t
}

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
		return
	}

	t, ok := c.expect(kindNumber, "an integer")
	if !ok {
		return
	}
	n, err := strconv.ParseInt(string(t.text), 10, bits)
	if err != nil {
		c.fail("must be an integer of %d bits, with no fraction or exponent", bits)
	}
	*v = T(n)
}

func codeFloat(c *Codec, v *float64) {
	if c.mode != decoding {
		c.out = appendFloat(c.out, *v)
	} else if t, ok := c.expect(kindNumber, "a number"); ok {
		// The only possible error is a number out of range. That gives an infinity, which is refused below.
		*v, _ = strconv.ParseFloat(string(t.text), 64)
	}

	if math.IsInf(*v, 0) || math.IsNaN(*v) {
		c.fail("must be a finite float64")
	}
}

// appendFloat uses an exponent only for a very small or very large number, as encoding/json does.
func appendFloat(out []byte, f float64) []byte {
	format := byte('f')
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		format = 'e'
	}
	return strconv.AppendFloat(out, f, format, -1, 64)
}

// Bool returns the type bool.
func Bool() Type[bool] { return boolean{} }

type boolean struct{}

func (boolean) Code(c *Codec, v *bool) {
	if c.mode != decoding {
		c.out = strconv.AppendBool(c.out, *v)
		return
	}

	*v = c.tokens[c.at].kind == kindTrue
	if !*v {
		c.expect(kindFalse, "true or false")
	}
}
