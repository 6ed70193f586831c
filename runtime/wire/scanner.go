package wire

// A scanner checks JSON and splits it into tokens in one pass. A method that is named after a part of
// JSON, such as number, moves past that part and reports whether it was there and valid.
type scanner struct {
	body   []byte
	at     int // the offset of the next byte to read
	tokens []token
}

// peek moves past white space, and returns the byte that follows, or 0 at the end of the body.
func (s *scanner) peek() byte {
	for ; s.at < len(s.body); s.at++ {
		if b := s.body[s.at]; b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
	}
	return 0
}

// atEnd moves past white space, and reports whether the body ends there.
func (s *scanner) atEnd() bool {
	s.peek()
	return s.at == len(s.body)
}

// accept moves past the next byte if it is b, and reports whether it was.
func (s *scanner) accept(b byte) bool {
	found := s.at < len(s.body) && s.body[s.at] == b
	if found {
		s.at++
	}
	return found
}

// punctuation is accept for a byte that may come after white space.
func (s *scanner) punctuation(b byte) bool { return s.peek() == b && s.accept(b) }

// value scans a value that may nest depth levels deep, and appends its tokens.
func (s *scanner) value(depth int) bool {
	kind := s.peek()
	start := s.at

	// The token is added first and filled in last, as the tokens inside a container must come after it.
	index := len(s.tokens)
	s.tokens = append(s.tokens, token{start: start})

	var text []byte
	var ok bool
	switch kind {
	case kindObject:
		ok = depth > 0 && s.object(depth-1)
	case kindArray:
		ok = depth > 0 && s.array(depth-1)
	case kindString:
		text, ok = s.string()
	case kindTrue, kindFalse, kindNull:
		ok = s.word("true") || s.word("false") || s.word("null")
		text = s.body[start:s.at]
	default:
		kind = kindNumber
		ok = s.number()
		text = s.body[start:s.at]
	}

	t := &s.tokens[index]
	t.kind = kind
	t.text = text
	t.end = s.at
	t.next = len(s.tokens)
	return ok
}

// object scans an object. The next byte must be its opening brace.
func (s *scanner) object(depth int) bool {
	s.at++
	if s.punctuation('}') {
		return true
	}
	for {
		hasName := s.peek() == '"' && s.value(0) && s.punctuation(':')
		if !hasName || !s.value(depth) {
			return false
		}
		if !s.punctuation(',') {
			return s.punctuation('}')
		}
	}
}

// array scans an array. The next byte must be its opening bracket.
func (s *scanner) array(depth int) bool {
	s.at++
	if s.punctuation(']') {
		return true
	}
	for {
		if !s.value(depth) {
			return false
		}
		if !s.punctuation(',') {
			return s.punctuation(']')
		}
	}
}

func (s *scanner) word(word string) bool {
	end := s.at + len(word)
	found := end <= len(s.body) && string(s.body[s.at:end]) == word
	if found {
		s.at = end
	}
	return found
}

func (s *scanner) number() bool {
	s.accept('-')
	if !s.accept('0') && !s.digits() { // No digit may follow a leading zero.
		return false
	}
	if s.accept('.') && !s.digits() {
		return false
	}

	hasExponent := s.accept('e') || s.accept('E')
	if !hasExponent {
		return true
	}
	if !s.accept('+') {
		s.accept('-')
	}
	return s.digits()
}

func (s *scanner) digits() bool {
	start := s.at
	for s.at < len(s.body) && isDigit(s.body[s.at]) {
		s.at++
	}
	return s.at > start
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// string scans a string and returns its content, unescaped. The next byte must be its opening quote.
func (s *scanner) string() (text []byte, ok bool) {
	rest := s.body[s.at+1:]
	hasEscapes := false
	for i := 0; i < len(rest); i++ {
		switch b := rest[i]; {
		case b > '"' && b != '\\':
			// Most bytes need no attention, so this case comes first.
		case b == '"':
			s.at += i + 2 // the content and both quotes
			if hasEscapes {
				return unescape(rest[:i]), true
			}
			return rest[:i], true
		case b == '\\':
			hasEscapes = true
			i++
			if !isEscape(rest[i:]) {
				return nil, false
			}
		case b < ' ': // A control character must be escaped.
			return nil, false
		}
	}
	return nil, false
}
