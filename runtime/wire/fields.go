package wire

import "encoding/json"

// Required binds a member that must be present and not null.
func Required[T any, W Type[T]](c *Codec, name string, v *T, t W) {
	switch {
	case c.err != nil:
	case c.mode == decoding:
		switch at := c.find(name); {
		case at == 0:
			c.failMember(name, c.at, "is required")
		case c.tokens[at].kind == 'n':
			c.failMember(name, at, nullButRequired)
		default:
			descend(c, step{name, -1}, at, v, t)
		}
	case c.mode == describing:
		describeField[T](c, name, false, t)
	case len(c.want) == 0:
		c.writeName(name)
		start := len(c.out)
		descend(c, step{name, -1}, 0, v, t)
		if isNull(c.out[start:]) { // only a json field can be
			c.failMember(name, c.at, nullButRequired)
		}
	case c.want[0] == name:
		want := c.want
		c.want = want[1:]
		t.Code(c, v)
		c.want = want
	}
}

const nullButRequired = "is null, but a value is required"

// failMember fails for a member of the current object. When decoding, the token at is the place.
func (c *Codec) failMember(name string, at int, problem string) {
	parent := c.at
	c.path, c.at = append(c.path, step{name, -1}), at
	c.fail("%s", problem)
	c.path, c.at = c.path[:len(c.path)-1], parent
}

func isNull(value []byte) bool { return string(value) == "null" }

// Optional binds a member that is nil when absent or null.
func Optional[T any, W Type[T]](c *Codec, name string, v **T, t W) {
	if c.mode == describing {
		describeField[T](c, name, true, t)
		return
	}
	if c.mode == decoding && c.has(name) {
		*v = new(T)
	}
	if *v != nil {
		Required(c, name, *v, t)
	}
}

// OptionalSlice is [Optional] for a list, bytes or json, which need no pointer to be nil.
func OptionalSlice[T ~[]E, E any, W Type[T]](c *Codec, name string, v *T, t W) {
	if c.mode == describing {
		describeField[T](c, name, true, t)
		return
	}
	if raw, ok := any(v).(*json.RawMessage); ok && isNull(trimSpace(*raw)) {
		return
	}
	if *v != nil || c.mode == decoding && c.has(name) {
		Required(c, name, v, t)
	}
}

// OptionalMap is [Optional] for a map.
func OptionalMap[E any, W Type[map[string]E]](c *Codec, name string, v *map[string]E, t W) {
	if c.mode == describing {
		describeField[map[string]E](c, name, true, t)
		return
	}
	if *v != nil || c.mode == decoding && c.has(name) {
		Required(c, name, v, t)
	}
}

func (c *Codec) has(name string) bool { return c.err == nil && c.member(name) > 0 }

// Fields lists the fields of the struct T, with a call of [Required] or its kin for each.
// As a [Type] it is a JSON object whose other members are ignored.
type Fields[T any] func(*T, *Codec)

// Struct returns the type of a nested struct.
func Struct[T any](fields func(*T, *Codec)) Fields[T] { return fields }

// Code implements [Type].
func (f Fields[T]) Code(c *Codec, v *T) {
	switch {
	case c.mode == decoding:
		if c.enterObject() {
			f(v, c)
		}
	case c.mode == describing:
		describeStruct(c, f)
	case len(c.want) > 0:
		f(v, c)
	case c.open('{'):
		f(v, c)
		c.out = append(c.out, '}')
	}
}

// Validate returns an [*Error] if v breaks a rule of its fields.
func Validate[T any](v T, fields func(*T, *Codec)) error {
	_, err := Marshal(v, fields)
	return err
}

// Marshal checks v and returns it as JSON.
func Marshal[T any](v T, fields func(*T, *Codec)) ([]byte, error) {
	c := newCodec(encoding)
	defer c.free()
	Struct(fields).Code(c, &v)
	if err := c.result(); err != nil {
		return nil, err
	}
	return append([]byte(nil), c.out...), nil
}

// Unmarshal checks the JSON in body and replaces *v with it.
func Unmarshal[T any](body []byte, v *T, fields func(*T, *Codec)) error {
	c := newCodec(decoding)
	defer c.free()
	var fresh T
	if c.load(body); c.err == nil {
		Struct(fields).Code(c, &fresh)
	}
	if err := c.result(); err != nil {
		return err
	}
	*v = fresh
	return nil
}
