package dialect

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidwall/gjson"
)

func TestMembersAreThoseThatGJSONFinds(t *testing.T) {
	pieces := []string{`"`, `"`, `\"`, `\\`, `\\\"`, `"key":`, `"a few more words"`, ",", ", ", "{", "}", "[", "]", "(", ")", "null", "-1.5", "x", "杭"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		text := []string{"{", "["}[random.IntN(2)]
		for range random.IntN(24) {
			text += pieces[random.IntN(len(pieces))]
		}
		var got, want []string
		for _, member := range value(text).all() {
			got = append(got, string(member))
		}
		gjson.Result{Type: gjson.JSON, Raw: text}.ForEachRaw(func(_, member string) bool {
			want = append(want, member)
			return true
		})
		if !slices.Equal(got, want) {
			t.Fatalf("%s:\n got %q\nwant %q", text, got, want)
		}
	}
	for key, member := range value(`{"\u0061":1}`).all() {
		if key != "a" || member != "1" {
			t.Errorf("got %q: %s", key, member)
		}
	}
}
