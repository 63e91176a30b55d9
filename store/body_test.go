package store

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tracegrade/tracegrade/trace"
)

// fillAtRandom sets every field that v has, now or later, and leaves some of them zero.
func fillAtRandom(t *testing.T, random *rand.Rand, v reflect.Value) {
	t.Helper()
	if random.IntN(4) == 0 {
		return
	}
	switch v.Kind() {
	case reflect.String:
		pieces := []string{"a", "plain words ", `"`, `\`, "<&>", "é", "杭州", "🚆", "\u2028", "{", "[", string(rune(random.IntN(128))), "\n"}
		if random.IntN(8) == 0 {
			pieces = append(pieces, "\xff", "\xe6\x9d")
		}
		for range random.IntN(16) {
			v.SetString(v.String() + pieces[random.IntN(len(pieces))])
		}
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(random.Int64N(2000) - 10)
	case reflect.Float64:
		v.SetFloat(random.NormFloat64() * math.Pow10(random.IntN(50)-25))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillAtRandom(t, random, v.Elem())
	case reflect.Slice:
		n := random.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fillAtRandom(t, random, v.Index(i))
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range random.IntN(4) {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fillAtRandom(t, random, key)
			fillAtRandom(t, random, value)
			v.SetMapIndex(key, value)
		}
	case reflect.Struct:
		if at, ok := reflect.TypeAssert[*time.Time](v.Addr()); ok {
			*at = time.Unix(random.Int64N(4e9), random.Int64N(1000)*1e6).UTC()
			return
		}
		for i := range v.NumField() {
			fillAtRandom(t, random, v.Field(i))
		}
	default:
		t.Fatalf("a trace has a %s, which this test cannot fill", v.Type())
	}
}

func TestTheBodyIsWhatTheLibraryWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		var run trace.Trace
		fillAtRandom(t, random, reflect.ValueOf(&run).Elem())
		want, wantErr := json.Marshal(&run, bodyFormat)
		if got, err := encodeBody(&run); err != nil || wantErr != nil || !bytes.Equal(got, want) {
			t.Fatalf("body.go and the tags in trace.go differ (%v, %v):\n got %s\nwant %s", err, wantErr, got, want)
		}
	}
	for _, run := range []trace.Trace{{CostUSD: new(math.NaN())}, {Start: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}} {
		if body, err := encodeBody(&run); err == nil {
			t.Errorf("no error for %s", body)
		}
	}
}
