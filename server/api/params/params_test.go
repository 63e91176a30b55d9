package params

import (
	"flag"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line has another
	m.Run()
}

type Inner struct {
	Limit int `json:"limit,omitzero"`
}

type request struct {
	Inner
	Name   string    `json:"name"`
	Failed bool      `json:"failed"`
	Below  *float64  `json:"below"`
	Tags   []string  `json:"tag"`
	Since  time.Time `json:"since"`
}

func TestDecodeReadsWhatEncodeWrote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := request{
			Inner:  Inner{rapid.Int().Draw(t, "limit")},
			Name:   rapid.String().Draw(t, "name"),
			Failed: rapid.Bool().Draw(t, "failed"),
			Below:  rapid.Ptr(rapid.Float64Range(0, 1), true).Draw(t, "below"),
			Tags:   rapid.SliceOfN(rapid.StringN(1, -1, -1), 1, 3).Draw(t, "tags"),
			Since:  time.UnixMicro(rapid.Int64Range(0, 1<<52).Draw(t, "since")).UTC(),
		}
		values, err := url.ParseQuery(Encode(want).Encode())
		if err != nil {
			t.Fatal(err)
		}
		var got request
		if err := Decode(values, &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestBadParametersAreNamed(t *testing.T) {
	for query, want := range map[string]string{
		"title=x":       `unknown parameter "title": the parameters are limit, name,`,
		"limit=ten":     `parameter limit: "ten" is not a whole number`,
		"below=NaN":     `parameter below: "NaN" is not a number`,
		"failed=maybe":  "parameter failed:",
		"name=a&name=b": "name is given more than once",
	} {
		values, _ := url.ParseQuery(query)
		if err := Decode(values, &request{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
}

func TestPathKeepsAValueInItsSegment(t *testing.T) {
	path, rest, err := Path("/sets/{name}/cases", request{Name: "a/b?c", Failed: true})
	if err != nil || path != "/sets/a%2Fb%3Fc/cases" || rest.Encode() != "failed=true" {
		t.Errorf("got %q, %v, %v", path, rest, err)
	}
	for _, name := range []string{"", ".."} {
		if _, _, err := Path("/sets/{name}/cases", request{Name: name}); err == nil {
			t.Errorf("%q would reach another route", name)
		}
	}
}
