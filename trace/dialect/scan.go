package dialect

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"strings"
)

// all yields the members of an object or, with empty keys, the elements of an array. It only finds
// where each ends, and checks nothing. Most of a large trace's reading is spent here.
func (v value) all() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		for at := 1; v.isObject() || v.isArray(); {
			key, member, end := v.memberAt(at)
			if member == "" || !yield(key, member) {
				return
			}
			at = end + 1
		}
	}
}

// memberAt returns the first member from an offset on and where it ends, or nothing if there is none.
// An object or a list that was cut short is returned as far as it goes, and a string is not.
func (v value) memberAt(at int) (key string, member value, end int) {
	text := string(v)
	if v.isObject() {
		for at < len(text) && text[at] != '"' {
			at++
		}
		if end = stringEnd(text, at); end < 0 {
			return "", "", 0
		}
		if key = text[at+1 : end-1]; strings.IndexByte(key, '\\') >= 0 {
			key = v[at:end].text()
		}
		at = end
	}
	for ; at < len(text); at++ {
		switch c := text[at]; {
		case c == '"':
			if end = stringEnd(text, at); end < 0 {
				return "", "", 0
			}
		case c == '{', c == '[':
			end = bracketsEnd(text, at)
		case c == 'n', c == 't', c == 'f':
			for end = at + 1; end < len(text) && text[end] >= 'a' && text[end] <= 'z'; {
				end++
			}
		case c == '-', isDigit(c):
			for end = at + 1; end < len(text) && text[end] > ' ' && text[end] != ',' && text[end] != ']' && text[end] != '}'; {
				end++
			}
		default:
			continue
		}
		return key, v[at:end], end
	}
	return "", "", 0
}

// bracketsEnd returns the offset after the bracket that closes the one at start, or else the text's length.
func bracketsEnd(text string, start int) int {
	for i, depth := start, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			if i = stringEnd(text, i) - 1; i < 0 {
				return len(text)
			}
		case '{', '[', '(':
			depth++
		case '}', ']', ')':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// stringEnd returns the offset after the quote that closes the one at start, or -1. It looks at eight bytes at
// a time, and does not stop for the escaped quotes that JSON inside a string is full of.
func stringEnd(text string, start int) int {
	i := start + 1
	for ; i+8 <= len(text); i += 8 {
		word := wordAt(text, i)
		quotes := equalBytes(word, '"')
		if quotes == 0 {
			continue
		}
		// A quote after exactly one backslash is escaped. The first two bytes have theirs in the word before.
		backslashes := equalBytes(word, '\\')
		for quotes &^= (backslashes << 8) &^ (backslashes<<16 | 0x8080); quotes != 0; quotes &= quotes - 1 {
			if at := i + bits.TrailingZeros64(quotes)/8; !isEscaped(text, at) {
				return at + 1
			}
		}
	}
	for ; i < len(text); i++ {
		if text[i] == '"' && !isEscaped(text, i) {
			return i + 1
		}
	}
	return -1
}

// isEscaped reports whether an odd number of backslashes stand before a place in a string.
func isEscaped(text string, at int) bool {
	first := at
	for text[first-1] == '\\' {
		first--
	}
	return (at-first)%2 == 1
}

// wordAt returns eight bytes of text as one number, the first byte lowest.
func wordAt(text string, i int) uint64 { return binary.LittleEndian.Uint64([]byte(text[i : i+8])) }

// equalBytes sets the high bit of each byte of word that is c, and clears all other bits.
func equalBytes(word uint64, c byte) uint64 {
	const ones, lows = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	word ^= ones * uint64(c)
	return ^((word&lows + lows) | word | lows)
}
