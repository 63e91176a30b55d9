package redact

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/trace"
)

func newRedactor(t testing.TB, p config.Privacy) *Redactor {
	t.Helper()
	p.Key = cmp.Or(p.Key, "the same in every run")
	r, err := New(p)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

var hash = regexp.MustCompile(`_[0-9a-f]{6}\]`)

func kindsOnly(s string) string { return hash.ReplaceAllString(s, "]") }

// Keys are put together here so that secret scanners do not trip over this file.
var random = strings.Repeat("aB3d", 9)

var redacted = map[string]string{
	"Write to Ann.O'Neil+x@mail.example.co.uk.":                                    "Write to [EMAIL].",
	"'josé@example.com' 我的邮箱是li@例.cn和li@qq.com谢谢":                                  "'[EMAIL]' 我的邮箱是li@例.cn和[EMAIL]谢谢",
	"/users?email=ann%40example.com&x=1":                                           "/users?email=[EMAIL]&x=1",
	"call (415) 555-0132, 415.555.0132 or":                                         "call [PHONE], [PHONE] or",
	"(415-555-0132) +1 415 555 0132 2 times":                                       "([PHONE]) [PHONE] 2 times",
	"+44 20 7946 0958, +49 (0)30 123456, +86138001":                                "[PHONE], [PHONE], [PHONE]",
	"020 7946 0958 / 06 12 34 56 78":                                               "[PHONE] / [PHONE]",
	"415\u2011555\u20110132":                                                       "[PHONE]",
	"手机13812345678，座机010-62345678，１３８１２３４５６７８":                                     "手机[PHONE]，座机[PHONE]，[PHONE]",
	"my phone number is 4155550132":                                                "my phone number is [PHONE]",
	"4111 1111 1111 1111 12/29, 378282246310005":                                   "[CARD] 12/29, [CARD]",
	"card_5555-5555-5555-4444 3782 822463 10005":                                   "card_[CARD] [CARD]",
	"4111 1111 1111 1111 123":                                                      "[CARD] 123",
	"DE89 3704 0044 0532 0130 00 EUR":                                              "[IBAN] EUR",
	"iban:gb82west12345698765432.":                                                 "iban:[IBAN].",
	"078-05-1120, SSN: 078051120":                                                  "[NATIONAL_ID], SSN: [NATIONAL_ID]",
	"号码11010519491231002X。身份证号是110105194912310021":                                 "号码[NATIONAL_ID]。身份证号是[NATIONAL_ID]",
	"key=sk-proj-" + random + " ghp_" + random:                                     "key=[SECRET] [SECRET]",
	"AKIA" + "IOSFODNN7EXAMPLE":                                                    "[SECRET]",
	"Authorization: Bearer " + random:                                              "Authorization: Bearer [SECRET]",
	"eyJ" + random + ".eyJ" + random + ".c2ln":                                     "[SECRET]",
	"postgres://app:s3cret@db.example.com/x":                                       "postgres://app:[SECRET]@db.example.com/x",
	"My password is hunter2. DB_PASSWORD='a b c'":                                  "My password is [SECRET]. DB_PASSWORD='[SECRET]'",
	"-----BEGIN RSA PRIVATE" + " KEY-----\nAAAA\n-----END RSA PRIVATE KEY----- ok": "[SECRET] ok",

	"Call me at 4155550132, and send me 4202497723":          "Call me at [PHONE], and send me 4202497723",
	"About my order. 13812345678 or ticket: +1 415 555 0132": "About my order. [PHONE] or ticket: [PHONE]",
	"SLACK_TOKEN=" + random + " 密码是：abc123，谢谢":               "SLACK_TOKEN=[SECRET] 密码是：[SECRET]，谢谢",
	`{"card":4111111111111111,"phone":4155550132,"n":5}`:     `{"card":"[CARD]","phone":"[PHONE]","n":5}`,
	`{"a":"to:\nann@example.com\t\u753513812345678"}`:        `{"a":"to:\n[EMAIL]\t\u7535[PHONE]"}`,
	`{"a":"jos\u00e9@example.com","b":"\u002B14155550132"}`:  `{"a":"[EMAIL]","b":"[PHONE]"}`,
	`{"r":"{\"api_key\": \"abcd\", \"x\": \"\\na@b.io\"}"}`:  `{"r":"{\"api_key\": \"[SECRET]\", \"x\": \"\\n[EMAIL]\"}"}`,
	`{"cut":"line\nann@example.com`:                          `{"cut":"line\n[EMAIL]`,
}

var kept = []string{
	"Order #W2378156, order 112-1234567-1234567, ORD-415-555-0132, order number 13812345678, 订单号：13812345678",
	"2024-05-15, 05/15/2024, 01-02-2024 10:30, 15.05.2024, 2024-05-15T10:00:00+08:00, 1715767200, 1715767200000",
	"$1,234.56, 1 234 567,89 €, +1234567.89, 0.4111111111111111, 12345678.90, my phone 2024-05-15",
	`{"item_id":"4202497723","payment":"credit_card_9513926","zip":"94107","tracking_id":["286422338955"]}`,
	"4111 1111 1111 1112, DE89 3704 0044 0532 0130 01, 110105194912310021, 1 2 3 4 5 6 7 8 9 10 11",
	"550e8400-e29b-41d4-a716-446655440000, 192.168.100.200, v1.20.4, ISBN 978-0-306-40615-7, HAT170",
	"logo@2x.png, react@18.2.0, @handle, meet @ 5, sk-learn-compatible-estimator, Basic responsibilities",
	`{"time_to_first_token": 0.123456789012345, "cost_per_token": 1.2345678901e-06}`,
	"[EMAIL_be68539007547034] [PHONE_4155550132415555]",
	`The password is incorrect. {"password": {"type": "string"}, "max_tokens": 100000, "token": "Hello"}`,
}

func TestText(t *testing.T) {
	r := newRedactor(t, config.Privacy{})
	for in, want := range redacted {
		got := r.Text("t", in)
		if kindsOnly(got) != want {
			t.Errorf("%s\n got %s\nwant %s", in, got, want)
		}
		if again := r.Text("t", got); again != got {
			t.Errorf("redacting %s again gives %s", got, again)
		}
	}
	for _, in := range kept {
		if got := r.Text("t", in); got != in {
			t.Errorf("%s\nbecame %s", in, got)
		}
	}
}

func TestPlaceholders(t *testing.T) {
	r := newRedactor(t, config.Privacy{Key: "k"})
	for a, b := range map[string]string{
		"ann@example.com":     "Ann@Example.com",
		"(415) 555-0132":      "+1 415 555 0132",
		"4111 1111 1111 1111": "4111111111111111",
	} {
		same := newRedactor(t, config.Privacy{Key: "k"}).Text("t", b)
		if got := r.Text("t", a); got != same || len(Placeholders(got)) != 1 {
			t.Errorf("%s is %s, and %s is %s", a, got, b, same)
		}
		if r.Text("other", a) == same || newRedactor(t, config.Privacy{}).Text("t", a) == same {
			t.Errorf("%s has the same placeholder in another trace or under another key", a)
		}
	}
	if r.Text("t", "ann@example.com") == r.Text("t", "bob@example.com") {
		t.Error("two values share a placeholder")
	}
}

func TestIdentitiesNeverMeet(t *testing.T) {
	r := newRedactor(t, config.Privacy{Key: "k", Redact: new(false)})
	ids := []string{"+1 415 555 0132", "+44 15 555 0132"}
	for i := range 20_000 { // six digits would give a dozen of them another's placeholder
		ids = append(ids, fmt.Sprintf("user%d@example.com", i))
	}
	owners := map[string]string{}
	for _, id := range ids {
		got := r.Identity("user.id", id)
		if len(Placeholders(got)) != 1 || owners[got] != "" || r.Always().Text("t", got) != got {
			t.Fatalf("%s became %s, which %q has", id, got, owners[got])
		}
		owners[got] = id
	}
	if got := r.Identity("", "user-42"); got != "user-42" {
		t.Errorf("an id that says nothing became %s", got)
	}
}

func TestOwnPatterns(t *testing.T) {
	r := newRedactor(t, config.Privacy{Patterns: map[string]string{
		"staff": `EMP-\d+`, "name": `姓名：(?P<value>\S+)`, "dob": `"dob": ?"[^"]*"`, "hex": `[0-9a-f]{6}`,
	}})
	for in, want := range map[string]string{
		"EMP-12 姓名：李雷 ann@example.com": "[STAFF] 姓名：[NAME] [EMAIL]",
		`{"dob": "1 May"}`:             `{"[DOB]": "[DOB]"}`,
	} {
		if got := r.Text("t", in); kindsOnly(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	_, err := New(config.Privacy{Patterns: map[string]string{"a": "(", "b": "x*", "c d": "x"}})
	if err == nil || strings.Count(err.Error(), "patterns.") != 3 {
		t.Errorf("three bad patterns: %v", err)
	}
}

func TestSwitchedOff(t *testing.T) {
	r, in := newRedactor(t, config.Privacy{Redact: new(false)}), "ann@example.com"
	if r.Text("t", in) != in || r.NewMask("t").Trace(&trace.Trace{Input: in}).Input != in {
		t.Error("text was redacted")
	}
	if len(r.Find(in)) != 1 || r.Always().Text("t", in) == in {
		t.Error("Find and Always must still work")
	}
}

func TestAttributeKeys(t *testing.T) {
	r := newRedactor(t, config.Privacy{})
	for _, c := range [][3]string{
		{"db.password", "letmein", "[SECRET]"},
		{"user.phone", "4155550132", "[PHONE]"},
		{"count", "4155550132", "4155550132"},
		{"http.request.header.x-api-key", `["letmein"]`, `["[SECRET]"]`},
		{"http.request.header.authorization", `["Token letmein"]`, "[SECRET]"},
		{"http.response.header.set-cookie", `["sid=1; Path=/","theme=dark"]`, "[SECRET]"},
		{"payment.authorization", "approved", "approved"},
		{"tags", `["a","b"]`, `["a","b"]`},
	} {
		got := r.Attribute("t", c[0], c[1])
		if kindsOnly(got) != c[2] || r.Attribute("t", c[0], got) != got {
			t.Errorf("%s=%s became %s", c[0], c[1], got)
		}
	}
}

// fill puts text in every string under v but those that the product itself makes up.
func fill(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{text: text}))
	case reflect.Struct:
		for f, field := range v.Fields() {
			if f.IsExported() && !slices.Contains([]string{"TraceID", "SpanID", "ParentID", "FirstFailedSpan", "Kind"}, f.Name) {
				fill(field, text)
			}
		}
	}
}

func TestTraceCoversEveryField(t *testing.T) {
	var in trace.Trace
	fill(reflect.ValueOf(&in).Elem(), "ann@example.com")
	before, _ := json.Marshal(in)
	out, _ := json.Marshal(newRedactor(t, config.Privacy{}).LearnLocally(&in).Trace(&in))
	if strings.Contains(string(out), "ann@") {
		t.Errorf("an address is left in %s", out)
	}
	if after, _ := json.Marshal(in); string(after) != string(before) {
		t.Error("the original was changed")
	}
}

func TestJSONStaysValidAndRedactionIsStable(t *testing.T) {
	r := newRedactor(t, config.Privacy{Patterns: map[string]string{"own": `X.{1,6}Y`}})
	pieces := rapid.SampledFrom([]string{"ann@example.com", "4111111111111111", "415-555-0132", "password", "phone", "sk-" + random,
		":", " ", "=", "\n", `\`, `"`, "n", "u0041", "X", "Y", "é", "，", "-", "+", "12", "<", "://", "@", "\x01"})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 8), func(p []string) string { return strings.Join(p, "") })
	rapid.Check(t, func(t *rapid.T) {
		doc, _ := json.Marshal([]any{map[string]string{text.Draw(t, "key"): text.Draw(t, "value")}, 4111111111111111, text.Draw(t, "item")})
		once := r.Text("t", string(doc))
		if !json.Valid([]byte(once)) || r.Text("t", once) != once {
			t.Fatalf("%s\nonce  %s\ntwice %s", doc, once, r.Text("t", once))
		}
	})
}

func BenchmarkText(b *testing.B) {
	r := newRedactor(b, config.Privacy{})
	prose := strings.Repeat("I would like to exchange the keyboard in my last order for one with clicky switches. ", 10)
	for name, s := range map[string]string{"prose": prose, "numbers": prose + strings.Join(kept, "\n"), "found": prose + "ann@example.com"} {
		s = strings.Repeat(s, 25_000/len(s)+1)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(s)))
			for b.Loop() {
				r.Text("t", s)
			}
		})
	}
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line has another
	m.Run()
}
