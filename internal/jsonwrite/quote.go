package jsonwrite

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// escapes has the library's spelling of each byte that cannot stand in a string as it is.
var escapes = func() (table [256]string) {
	for c := range utf8.RuneSelf {
		if quoted, _ := jsontext.AppendQuote(nil, []byte{byte(c)}); len(quoted) > len(`"c"`) {
			table[c] = string(quoted[1 : len(quoted)-1])
		}
	}
	return table
}()

// appendQuoted does what jsontext.AppendQuote does, but passes over plain text eight bytes at a time.
func appendQuoted(dst []byte, text string) []byte {
	if !utf8.ValidString(text) {
		dst, _ = jsontext.AppendQuote(dst, text) // it replaces what is not UTF-8
		return dst
	}
	dst = append(dst, '"')
	for {
		n := plainLength(text)
		if dst = append(dst, text[:n]...); n == len(text) {
			return append(dst, '"')
		}
		if escape := escapes[text[n]]; len(escape) == 2 { // nearly all are, and need no call to copy
			dst = append(dst, escape[0], escape[1])
		} else {
			dst = append(dst, escape...)
		}
		text = text[n+1:]
	}
}

// plainLength returns how many bytes of text come before the first quote, backslash or control character.
func plainLength(text string) (n int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(text); n += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[n : n+8]))
		// Subtracting sets the high bit of the first ASCII byte that is below a space, or that the XOR made zero.
		if found := ((word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) &^ word & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && escapes[text[n]] == "" {
		n++
	}
	return n
}
