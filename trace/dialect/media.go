package dialect

import (
	"bytes"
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
		run := readBase64(text, i)
		end, digits := run.end, run.digits
		if digits >= minMedia {
			if text[i] == '/' { // it may be escaped
				i = len(strings.TrimRight(text[:i], `\`))
			}
			if typ, prefix := typeOfMedia(text[max(copied, i-nearby):i], text[i:end], text[end:min(end+nearby, len(text))], run.mayBeList()); typ != "" {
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

// typeOfMedia returns the type of data, or nothing if it is no media. prefix is the length of a
// data URI's opening, with which before ends. What may be a list has to say itself what it is.
func typeOfMedia(before, data, after string, mayBeList bool) (typ string, prefix int) {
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
	if mayBeList {
		return "", 0
	}
	// Only the object that holds the data may name its type, and not the next in a list.
	after, _, _ = strings.Cut(after, "}")
	if named := mediaType.FindString(before[strings.LastIndexByte(before, '{')+1:] + " " + after); named != "" {
		return strings.ReplaceAll(named, `\`, ""), 0
	}
	// A ruled line or a repeated letter has no control bytes either, but is far from UTF-8.
	if isText && len(data) >= minTextFile && len(bytes.ToValidUTF8(head, nil)) > len(head)*3/4 {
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
