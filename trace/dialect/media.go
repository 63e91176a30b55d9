package dialect

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const (
	// minMedia is the shortest base64 that is replaced, if something says that it is media.
	minMedia = 184
	// minBinary is the shortest that is replaced if nothing does. Keys and signatures are shorter,
	// and have to stay for the rules that look for leaks.
	minBinary = 1024
	// minTextFile is the shortest base64 of plain text that is taken for a file.
	minTextFile = 8192
	// nearby is how many bytes on each side of the data may name its type.
	nearby = 96
)

var (
	dataURI   = regexp.MustCompile(`data:([\w.+-]+(?:\\?/[\w.+-]+)?)?(?:;[\w=.-]+)*;base64,$`)
	mediaType = regexp.MustCompile(`\b(?:(?:image|audio|video)\\?/[\w.+-]+|application\\?/(?:pdf|zip|octet-stream|vnd\.[\w.+-]+))`)
	marker    = regexp.MustCompile(`\[[\w./+-]+, \d+ bytes\]`)
	// printedBytes is how Python prints bytes, also inside a JSON string.
	printedBytes = regexp.MustCompile(`\bb'(?:[^'\\]|\\+[^\\])+'`)
	byteEscape   = regexp.MustCompile(`\\+(?:x..|.)`)

	base64Bit = func() (is [256]uint8) {
		for _, c := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_" {
			is[c] = 1
		}
		return is
	}()
	toStandardBase64 = strings.NewReplacer("-", "+", "_", "/", `\u002B`, "+", `\n`, "", `\r`, "", `\`, "")
)

func inBase64(c byte) bool { return base64Bit[c] == 1 }

// WithoutMedia replaces each image, sound or file that text holds in base64 by a marker such as
// [image/png, 48210 bytes]. JSON stays valid, since only the inside of a string changes.
func WithoutMedia(text string) string {
	if !MayHoldBase64(text, minMedia) {
		return text
	}
	var out strings.Builder
	copied := 0
	for i := 0; i < len(text); {
		if !inBase64(text[i]) {
			i = afterEscape(text, i)
			continue
		}
		end, digits := base64End(text, i)
		if digits >= minMedia {
			if text[i] == '/' { // it may be escaped
				i = len(strings.TrimRight(text[:i], `\`))
			}
			if typ, prefix := typeOfMedia(text[max(copied, i-nearby):i], text[i:end], text[end:min(end+nearby, len(text))]); typ != "" {
				fmt.Fprintf(&out, "%s[%s, %d bytes]", text[copied:i-prefix], typ, digits*3/4)
				copied = end
			}
		}
		i = end
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// MayHoldBase64 looks at a few places only, since nearly all text has none. It misses no unbroken
// stretch of the given length, which must be at least 64.
func MayHoldBase64[T string | []byte](text T, length int) bool {
	const telling = 56 // longer than words and ids, and shorter than a line of base64
	for i := 0; i+telling <= len(text); i += length - telling {
		// Every fourth byte is looked at first, with no branch for the processor to guess wrongly.
		window, likely := text[i:i+telling], uint8(1)
		for j := 0; j < telling; j += 4 {
			likely &= base64Bit[window[j]]
		}
		if likely == 1 && !strings.ContainsFunc(string(window), func(r rune) bool { return r > 'z' || !inBase64(byte(r)) }) {
			return true
		}
	}
	return false
}

// afterEscape returns the index after the character at i, which may be an escape of JSON.
func afterEscape(text string, i int) int {
	if text[i] != '\\' {
		return i + 1
	}
	for i < len(text) && text[i] == '\\' { // JSON inside JSON doubles them
		i++
	}
	switch {
	case strings.HasPrefix(text[i:], "u"):
		return i + len("u0000")
	case strings.HasPrefix(text[i:], "/"):
		return i // a JPEG starts with a slash
	}
	return i + 1
}

// base64End returns where the base64 that starts at i ends, and how many digits it has. It goes on
// over escaped slashes, and over the line breaks of MIME.
func base64End(text string, i int) (end, digits int) {
	const mimeLine = 76
	for {
		start := i
		for i < len(text) && inBase64(text[i]) {
			i++
		}
		digits += i - start
		rest := strings.TrimLeft(text[i:], `\`)
		next := len(text) - len(rest)
		switch escaped := next > i; {
		case escaped && strings.HasPrefix(rest, "/"):
			i = next
		case escaped && strings.HasPrefix(rest, "u002B"): // how .NET writes a plus
			i, digits = next+len("u002B"), digits+1
		case digits%mimeLine == 0 && i > start && lineBreak(text[i:]) > 0:
			i += lineBreak(text[i:])
		default:
			return len(text) - len(strings.TrimPrefix(strings.TrimPrefix(text[i:], "="), "=")), digits
		}
	}
}

// lineBreak returns the length of the line break, plain or escaped, that text starts with, if more base64 follows.
func lineBreak(text string) int {
	rest := text
	for _, c := range [][2]string{{"\r", "r"}, {"\n", "n"}} {
		if bare := strings.TrimLeft(rest, `\`); bare != rest && strings.HasPrefix(bare, c[1]) {
			rest = bare[1:]
		} else {
			rest = strings.TrimPrefix(rest, c[0])
		}
	}
	if rest == "" || !inBase64(rest[0]) {
		return 0
	}
	return len(text) - len(rest)
}

// typeOfMedia returns the type of data, or nothing if it is no media. prefix is the length of a
// data URI's opening, with which before ends.
func typeOfMedia(before, data, after string) (typ string, prefix int) {
	if m := dataURI.FindStringSubmatch(before); m != nil && m[1] != "" {
		return strings.ReplaceAll(m[1], `\`, ""), len(m[0])
	}
	sample := toStandardBase64.Replace(data[:minMedia])
	head, _ := base64.StdEncoding.DecodeString(sample) // the sample's last digits may be cut off
	sniffed := http.DetectContentType(head)
	isText, isUnknown := strings.HasPrefix(sniffed, "text/"), sniffed == "application/octet-stream"
	if !isText && !isUnknown {
		return sniffed, 0
	}
	// Only the object that holds the data may name its type, and not the next in a list.
	after, _, _ = strings.Cut(after, "}")
	if named := mediaType.FindString(before[strings.LastIndexByte(before, '{')+1:] + " " + after); named != "" {
		return strings.ReplaceAll(named, `\`, ""), 0
	}
	if isText && len(data) >= minTextFile {
		return "text/plain", 0
	}
	// Hex, genes, paths and ruled lines use few of the 64 digits.
	if used := slices.Compact(slices.Sorted(slices.Values([]byte(sample)))); isUnknown && len(data) >= minBinary && len(used) > 40 {
		return "binary", 0
	}
	return "", 0
}

// withoutPrintedBytes replaces long binary data that Python printed, as in b'\x89PNG\r\n…'.
func withoutPrintedBytes(text string) string {
	if len(text) < minBinary || !strings.Contains(text, `\x00`) {
		return text
	}
	return printedBytes.ReplaceAllStringFunc(text, func(literal string) string {
		if len(literal) < minBinary || !strings.Contains(literal, `\x`) {
			return literal
		}
		return fmt.Sprintf("'[binary, %d bytes]'", len(byteEscape.ReplaceAllString(literal, "."))-len("b''"))
	})
}
