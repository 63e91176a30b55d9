package labelfile

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
)

const (
	idA = "c2cd0d304d6d1bd08e3391ffcc74286a"
	idB = "071e740595234e801254ddd83946077a"
)

var ids = strings.NewReplacer("@A", idA, "@B", idB)

func TestTheSameLabelsAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(ids.Replace("trace_id\tpassed\r\n@A\tTRUE\r\n@B\tFALSE\r\n"))
	want := []Label{{TraceID: idA, Scorer: "judge", Passed: true}, {TraceID: idB, Scorer: "judge"}}
	for name, text := range map[string]string{
		"plain":          "trace_id,success\n@A,1\n@B,0",
		"spreadsheet":    "\ufeffReviews, week 3;;\r\n;;\r\nTrace ID;Passed?;\r\n@A;1,0;\r\n;;\r\n@B;0,0;\r\n",
		"old Mac":        "trace_id,pass\r@A,1E+00\r@B,0E+00\r",
		"utf-16":         utf16,
		"words":          "id, label, trace_id\n1, Pass, @A\n2, FAIL , @B\n",
		"reversed":       "trace_id,failed\n@A,no\n@B,1\n",
		"joined files":   "trace_id,pass\n@A,y\ntrace_id,pass\n@A,y\n@B,n\n",
		"id as a UUID":   "trace_id,pass\nC2CD0D30-4D6D-1BD0-8E33-91FFCC74286A,1\n@B,0\n",
		"JSON Lines":     "{\"trace_id\":\"@A\",\"passed\":true}\r\n\r\n{\"label\":0.0,\"traceId\":\"@B\",\"scorer\":\"judge\"}\n",
		"unanswered row": "trace_id,pass\n@A,\n@A,1\n@B,0\n",
	} {
		got, err := Read(strings.NewReader(ids.Replace(text)), Options{Scorer: "judge"})
		if diff := cmp.Diff(want, got.Labels, cmpopts.IgnoreFields(Label{}, "Line")); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestScorerCommentAndChosenColumn(t *testing.T) {
	got, err := Read(strings.NewReader(ids.Replace("trace_id,scorer,verdict,Mei,note\n@A,tone,1,0,\"rude,\n杭州\"\n@B,tone,1,,\n")), Options{Column: "mei"})
	want := File{Labels: []Label{{Line: 2, TraceID: idA, Scorer: "tone", Comment: "rude,\n杭州"}}, Blank: 1}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestAuthorsAndChoices(t *testing.T) {
	got, err := Read(strings.NewReader(ids.Replace("trace_id,Reviewer,choice,pass\n@A,Mei,rude,\n@A,Ann,,1\n")), Options{Scorer: "tone"})
	want := []Label{
		{Line: 2, TraceID: idA, Scorer: "tone", Author: "Mei", Choice: "rude", OnlyChoice: true},
		{Line: 3, TraceID: idA, Scorer: "tone", Author: "Ann", Passed: true},
	}
	if diff := cmp.Diff(want, got.Labels); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "no header row",
		"@A,1\n":                               "no header row",
		"trace_id,pass\n":                      "no label",
		"Title\ntrace_id,grade\n@A,1\n":        `line 2: none of ["trace_id" "grade"]`,
		"trace_id,reference,verdict\n@A,1,0\n": `any of ["reference" "verdict"] could be the label`,
		"Title\ntrace_id,pass\n\n@A,0.5\n":     `line 4: "0.5" is not a label`,
		"trace_id,pass\n7.1E+31,1\n":           `line 2: "7.1E+31" is not a trace id`,
		"trace_id,pass\n@A,1\n@A,0\n":          "line 3: trace " + idA + " has the opposite label on line 2",
		"trace_id,pass\n@A,0,5\n":              "line 2: 3 cells under a header of 2",
		"trace_id,pass\n@A,\"1\n":              "line 2: extraneous or missing",
		"trace_id,pass,scorer\n@A,1,other\n":   `line 2: the row is for "other"`,
		`{"trace_id":"@A","passed":tru`:        "line 1: not a whole JSON object",
		`[{"trace_id":"@A","passed":true}]`:    "JSON array",
	} {
		if _, err := Read(strings.NewReader(ids.Replace(text)), Options{Scorer: "judge"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
