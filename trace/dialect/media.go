package dialect

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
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

	// mediaKey ends the text before data whose key says that it is media.
	mediaKey = regexp.MustCompile(`(?i)(?:audio|image|video|pcm|screenshot|b64|base64|blob|bytes)\w*\\*["']: ?\\*["']$`)

	classOf = func() (classes [256]uint8) {
		for class, members := range map[uint8]string{
			base64Digit | inBase64Lines: "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_",
			inBase64Lines:               "\r\n\\",
			inByteList:                  "0123456789-, \r\n\":\\n",
		} {
			for _, c := range members {
				classes[c] |= class
			}
		}
		return classes
	}()
	toStandardBase64 = strings.NewReplacer("-", "+", "_", "/", `\u002B`, "+", `\n`, "", `\r`, "", `\`, "", "\n", "", "\r", "", " ", "", "%2B", "+", "%2F", "/")
)

// The classes of a byte, a bit each.
const (
	base64Digit   uint8 = 1 << iota
	inBase64Lines       // a digit, or part of a line break
	inByteList
)

const unknownType = "application/octet-stream"

func inBase64(c byte) bool { return classOf[c]&base64Digit != 0 }

// WithoutMedia replaces each image, sound or file that text holds, in base64 or as a list of bytes,
// by a marker such as [image/png, 48210 bytes]. JSON stays valid.
func WithoutMedia(text string) string {
	likely := likelyMedia(text, minMedia)
	if likely&inBase64Lines != 0 {
		text = withoutBase64(text)
	}
	if likely&inByteList != 0 {
		text = withoutByteLists(text)
	}
	return text
}

func withoutBase64(text string) string {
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
			} else if head, err := hex.DecodeString(text[i : i+minMedia]); err == nil && digits >= minBinary && typeOfBytes("", head) != "" {
				fmt.Fprintf(&out, "%s[%s, %d bytes]", text[copied:i], typeOfBytes("", head), digits/2)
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

// MayHoldMedia looks at a few places only, since nearly all text has none. It misses no base64 or list
// of bytes of the given length, which must be at least 64.
func MayHoldMedia[T string | []byte](text T, length int) bool { return likelyMedia(text, length) != 0 }

// likelyMedia returns the classes that all the bytes of some stretch of text have.
func likelyMedia[T string | []byte](text T, length int) (found uint8) {
	const telling = 56 // longer than words and ids
	for i := 0; i+telling <= len(text); i += length - telling {
		// Every fourth byte is looked at first, with no branch for the processor to guess wrongly.
		window, shared := text[i:i+telling], ^found&(inBase64Lines|inByteList)
		for j := 0; j < telling; j += 4 {
			shared &= classOf[window[j]]
		}
		for j := 0; j < telling && shared != 0; j++ {
			shared &= classOf[window[j]]
		}
		found |= shared
	}
	return found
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
// over escaped slashes, and over the breaks between lines of one width.
func base64End(text string, i int) (end, digits int) {
	width := 0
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
		case strings.HasPrefix(text[i:], "%2B"), strings.HasPrefix(text[i:], "%2F"): // in a URL
			i, digits = i+len("%2B"), digits+1
		case i > start && isWholeLine(digits, width) && lineBreak(text[i:]) > 0:
			i, width = i+lineBreak(text[i:]), cmp.Or(width, digits)
		default:
			return len(text) - len(strings.TrimPrefix(strings.TrimPrefix(text[i:], "="), "=")), digits
		}
	}
}

// isWholeLine reports whether so many digits end a line of wrapped base64. width is 0 on the first line.
func isWholeLine(digits, width int) bool {
	if width == 0 {
		return digits >= 60 && digits <= 128 && digits%4 == 0
	}
	return digits%width == 0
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
	if len(rest) < len(text) {
		rest = strings.TrimLeft(rest, " ") // YAML indents its lines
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
	if strings.Contains(before, "-----BEGIN ") { // a key, which the rules that look for leaks have to see
		return "", 0
	}
	sample := toStandardBase64.Replace(data[:minMedia])
	head, _ := base64.StdEncoding.DecodeString(sample) // the sample's last digits may be cut off
	sniffed := http.DetectContentType(head)
	isText, isUnknown := strings.HasPrefix(sniffed, "text/"), sniffed == unknownType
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
	if isUnknown && len(data) >= minBinary && (mediaKey.MatchString(before) || isVaried(data)) {
		return "binary", 0
	}
	return "", 0
}

// isVaried reports whether the start or the middle of data uses most of the 64 digits, as hex, genes, paths and
// ruled lines do not. Sound often starts with silence.
func isVaried(data string) bool {
	return slices.ContainsFunc([]int{0, len(data) / 2}, func(at int) bool {
		return len(slices.Compact(slices.Sorted(slices.Values([]byte(data[at:at+minMedia]))))) > 40
	})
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
