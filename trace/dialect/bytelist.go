package dialect

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// minByteList is the shortest text of a list of bytes that is replaced.
const minByteList = 1024

// nodeBuffer ends the text before the bytes of Node's Buffer.
var nodeBuffer = regexp.MustCompile(`\bBuffer\\*["'],[\s\\n"']*data[\s\\"':]*$`)

// withoutByteLists replaces media that was written as a number for each byte: Node's Buffer, Java's byte[]
// and JavaScript's Uint8Array, which becomes {"0":137,"1":80,…}. Other lists of small numbers stay.
func withoutByteLists(text string) string {
	var out strings.Builder
	copied := 0
	for i := 0; i < len(text); i++ {
		if text[i] != '[' && text[i] != '{' {
			continue
		}
		end := i + 1
		for end < len(text) && classOf[text[end]]&inByteList != 0 {
			end++
		}
		if end-i >= minByteList && end < len(text) && (text[end] == ']' || text[end] == '}') {
			before := text[max(copied, i-nearby):i]
			if data := readBytes(text[i:end]); len(data) > 0 {
				if typ := typeOfBytes(before, data); typ != "" {
					quote := quoteIn(before)
					fmt.Fprintf(&out, "%s%s[%s, %d bytes]%s", text[copied:i], quote, typ, len(data), quote)
					copied = end + 1
				}
			}
		}
		i = end - 1
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// readBytes reads what follows a list's opening bracket. It returns nothing if any element is no byte.
func readBytes(list string) (data []byte) {
	for element := range strings.SplitSeq(list[1:], ",") {
		_, after, keyed := strings.Cut(element, ":")
		if keyed {
			element = after
		}
		n, err := strconv.Atoi(strings.Trim(element, " \r\n\\n"))
		if err != nil || n < -128 || n > 255 || keyed != (list[0] == '{') {
			return nil
		}
		data = append(data, byte(n))
	}
	return data
}

func typeOfBytes(before string, data []byte) string {
	// Any list may start with the zeros that mark an icon or a font, or with a bitmap's 66, 77. A real bitmap has zeros after its size.
	typ := http.DetectContentType(data)
	byChance := data[0] == 0 || (typ == "image/bmp" && !bytes.HasPrefix(data[min(6, len(data)):], []byte{0, 0, 0, 0}))
	if mediaType.MatchString(typ) && typ != unknownType && !byChance {
		return typ
	}
	if nodeBuffer.MatchString(before) {
		return "binary"
	}
	return ""
}

// quoteIn returns the last quotation mark in text, with the backslashes that JSON inside JSON puts before it.
func quoteIn(text string) string {
	at := strings.LastIndexAny(text, `"'`)
	if at < 0 {
		return ""
	}
	return text[len(strings.TrimRight(text[:at], `\`)) : at+1]
}
