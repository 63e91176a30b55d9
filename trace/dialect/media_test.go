package dialect

import (
	"encoding/base64"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// noise returns size bytes that start with head.
func noise(head string, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data) // it never fails
	copy(data, head)
	return data
}

func TestWithoutMedia(t *testing.T) {
	encode := base64.StdEncoding.EncodeToString
	png, jpeg, short := encode(noise("\x89PNG\r\n\x1a\n", 3001)), encode(noise("\xff\xd8\xff", 3000)), encode(noise("", 300))
	wrapped := regexp.MustCompile(`.{76}`).ReplaceAllString(png, `$0\n`)
	for text, want := range map[string]string{
		`{"type": "image/png", "data": "` + strings.Repeat("A", 400) + `"}`: `{"type": "image/png", "data": "[image/png, 300 bytes]"}`,
		png: "[image/png, 3001 bytes]",
		"See data:image/webp;base64," + short + " now":                    "See [image/webp, 300 bytes] now",
		`{"data": "` + short + `", "mimeType": "audio/wav"}`:              `{"data": "[audio/wav, 300 bytes]", "mimeType": "audio/wav"}`,
		`{'screenshot': '` + jpeg + `', 'again': '` + png + `'}`:          `{'screenshot': '[image/jpeg, 3000 bytes]', 'again': '[image/png, 3001 bytes]'}`,
		`"{\"a\":\"` + strings.ReplaceAll(jpeg, "/", `\\/`) + `\"}"`:      `"{\"a\":\"[image/jpeg, 3000 bytes]\"}"`,
		`"Here:\n` + wrapped + `\nDone"`:                                  `"Here:\n[image/png, 3001 bytes]\nDone"`,
		`"\u00e9` + png + `"`:                                             `"\u00e9[image/png, 3001 bytes]"`,
		base64.URLEncoding.EncodeToString(noise("%PDF-1.7", 900)):         "[application/pdf, 900 bytes]",
		encode(noise("", 3000)):                                           "[binary, 3000 bytes]",
		"ends in a backslash " + encode(noise("", 3000)) + ` and more \u`: `ends in a backslash [binary, 3000 bytes] and more \u`,
	} {
		if got := WithoutMedia(text); got != want {
			t.Errorf("got %.200s\nwant %s", got, want)
		}
	}
	for what, text := range map[string]string{
		"a key or a signature": "token " + short,
		"a gene":               strings.Repeat("GATTACA", 500),
		"hex":                  strings.Repeat("09af", 500),
		"a ruled line":         strings.Repeat("-", 2000),
		"text in base64":       encode([]byte(strings.Repeat("The ferry leaves at night. ", 100))),
		"a long path":          strings.Repeat("/Users/Someone/Project2", 100),
		"a neighbour's type":   `[{"key": "` + short + `"}, {"type": "image/png"}]`,
	} {
		if got := WithoutMedia(text); got != text {
			t.Errorf("%s became %.200s", what, got)
		}
	}
}

func TestPrintedBytes(t *testing.T) {
	text := `{'image': b'\x89PNG` + strings.Repeat(`\x00a`, 1000) + `'}`
	if got, want := withoutPrintedBytes(text), `{'image': '[binary, 2004 bytes]'}`; got != want {
		t.Errorf("got %.100s, want %s", got, want)
	}
}

func TestFromPython(t *testing.T) {
	for text, want := range map[string]string{
		`{'a': (1, 2.5e-3), 'b': None, "it's": [True, {}]}`:              `{"a":[1,2.5e-3],"b":null,"it's":[true,{}]}`,
		`Block[T](text='a, b=(c)', role=<Role.USER: 'user'>, x=Y(z=[]))`: `{"text":"a, b=(c)","role":"user","x":{"z":[]}}`,
		`meta=None content=[Text(type='text', text='No.')] isError=True`: `{"meta":null,"content":[{"type":"text","text":"No."}],"isError":true}`,
		`x=1, so what is y?`:                 "",
		`{'a': 'cut`:                         "",
		`Call(a=` + strings.Repeat("[", 1e5): "",
	} {
		if want == "" {
			want = text
		}
		if got := string(value(text).fromPython()); got != want {
			t.Errorf("got %.100s, want %.100s", got, want)
		}
	}
}

func BenchmarkWithoutMedia(b *testing.B) {
	for name, text := range map[string]string{
		"prose": strings.Repeat(strconv.Quote("The night ferry to Holm leaves at 23:15.\n"), 10_000),
		"image": base64.StdEncoding.EncodeToString(noise("\x89PNG\r\n\x1a\n", 500_000)),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				WithoutMedia(text)
			}
		})
	}
}

// FuzzRewrites checks that JSON stays JSON without its media, and that Python's text becomes JSON or stays as it is.
func FuzzRewrites(f *testing.F) {
	data := base64.StdEncoding.EncodeToString(noise("\xff\xd8\xff", 150))
	f.Add(`{"a": "x\\\n` + strings.ReplaceAll(data, "/", `\/`) + `\u00e9", "b": "data:image\/png;base64,` + data + `"}`)
	f.Add(`[Block[T](text='a', role=<R.U: 'u'>, b=b'\x00', d={'k': (1, None)})]`)
	f.Fuzz(func(t *testing.T, text string) {
		if got := WithoutMedia(text); gjson.Valid(text) && !gjson.Valid(got) {
			t.Errorf("without media: %s", got)
		}
		if got := string(value(text).fromPython()); got != text && !gjson.Valid(got) {
			t.Errorf("from Python: %s", got)
		}
	})
}
