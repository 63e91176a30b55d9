package normalize_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func TestSpellingsOfMedia(t *testing.T) {
	pixels := make([]byte, 6000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(pixels) // it never fails
	copy(pixels, "\x89PNG\r\n\x1a\n")
	image := base64.StdEncoding.EncodeToString(pixels)
	wrap := func(text string, width int) (lines []string) {
		for i := 0; i < len(text); i += width {
			lines = append(lines, text[i:min(i+width, len(text))])
		}
		return lines
	}
	numbers := func(data []byte, spell func(i int, b byte) string) string {
		list := make([]string, len(data))
		for i, b := range data {
			list[i] = spell(i, b)
		}
		return strings.Join(list, ",")
	}
	plain := func(_ int, b byte) string { return fmt.Sprint(b) }
	lines, buffer := wrap(image, 76), `{"type":"Buffer","data":[`+numbers(pixels, plain)+`]}`
	const marked = `{"type":"Buffer","data":"[image/png, 6000 bytes]"}`
	key := "-----BEGIN PRIVATE KEY-----\n" + strings.Join(wrap(image[100:1724], 64), "\n") + "\n-----END PRIVATE KEY-----"
	readings, hashes := `{"levels":[`+numbers(pixels[8:], plain)+`]}`, strings.Join(wrap(fmt.Sprintf("%x", pixels[8:]), 64), "\n")
	ids, tokens := strings.Join(wrap(image[100:], 44)[:100], "\n"), strings.Join(wrap(image[100:], 64)[:20], "\n")
	pulse, ring := `{"pulse":[66,77,`+strings.Repeat("71,", 500)+`70]}`, `{"ringBuffer":[`+numbers(pixels[8:], plain)+`]}`
	for _, width := range []int{20, 40, 57, 70, 75, 79, 100, 200, 1000} {
		got := read(t, toolSpan("1", "", 0, 1, "look", "{}", "Shot\n"+strings.Join(wrap(image, width), "\n")))
		equal(t, fmt.Sprint(width, " columns"), got.ToolCalls[0].Result, "Shot\n[image/png, 6000 bytes]")
	}
	for name, c := range map[string][2]string{
		"lines":                  {strings.Join(lines, "\r\n"), "[image/png, 6000 bytes]"},
		"escaped lines":          {`{"d":"` + strings.Join(lines, `\r\n`) + `"}`, `{"d":"[image/png, 6000 bytes]"}`},
		"escaped plus":           {`{"d":"` + strings.ReplaceAll(image, "+", `\u002B`) + `"}`, `{"d":"[image/png, 6000 bytes]"}`},
		"64 columns":             {strings.Join(wrap(image, 64), "\n"), "[image/png, 6000 bytes]"},
		"60 columns":             {`{"d":"` + strings.Join(wrap(image, 60), `\r\n`) + `"}`, `{"d":"[image/png, 6000 bytes]"}`},
		"indented lines":         {strings.Join(lines, "\n  "), "[image/png, 6000 bytes]"},
		"in a URL":               {url.QueryEscape(image), "[image/png, 6000 bytes]"},
		"hex":                    {fmt.Sprintf("%x", pixels), "[image/png, 6000 bytes]"},
		"a Buffer":               {buffer, marked},
		"a Buffer in a string":   {`{"d":` + strconv.Quote(buffer) + `}`, `{"d":` + strconv.Quote(marked) + `}`},
		"a Buffer of no type":    {`{"type":"Buffer","data":[` + numbers(pixels[8:], plain) + `]}`, `{"type":"Buffer","data":"[binary, 5992 bytes]"}`},
		"Java's bytes":           {"[" + numbers(pixels, func(_ int, b byte) string { return fmt.Sprint(int8(b)) }) + "]", "[image/png, 6000 bytes]"},
		"a Uint8Array":           {`{"d":{` + numbers(pixels, func(i int, b byte) string { return fmt.Sprintf(`"%d":%d`, i, b) }) + `}}`, `{"d":"[image/png, 6000 bytes]"}`},
		"silence":                {`{"audio":"` + strings.Repeat("A", 8000) + `"}`, `{"audio":"[binary, 6000 bytes]"}`},
		"sound after silence":    {strings.Repeat("A", 400) + image[400:], "[binary, 6000 bytes]"},
		"a private key":          {key, key},
		"small numbers":          {readings, readings},
		"a column of ids":        {ids, ids},
		"a column of tokens":     {tokens, tokens},
		"numbers that spell BM":  {pulse, pulse},
		"another kind of buffer": {ring, ring},
		"one letter":             {strings.Repeat("a", 9000), strings.Repeat("a", 9000)},
		"a long rule":            {strings.Repeat("-", 9000), strings.Repeat("-", 9000)},
		"70 columns of no type":  {strings.Join(wrap(image[100:], 70), "\n"), "[binary, 5925 bytes]"},
		"hashes":                 {hashes, hashes},
		"a text file":            {base64.StdEncoding.EncodeToString(bytes.Repeat([]byte("a,b,c\n"), 1500)), "[text/plain, 9000 bytes]"},
	} {
		equal(t, name, read(t, toolSpan("1", "", 0, 1, "look", "{}", c[0])).ToolCalls[0].Result, c[1])
	}
}
