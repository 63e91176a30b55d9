package problems

import (
	"testing"

	"github.com/tracegrade/tracegrade/trace"
)

func TestErrorsOfOneFormAreOneProblem(t *testing.T) {
	s := &shop{tb: t}
	s.configure(toolsOK)
	titles := map[string]string{} // by id
	for title, failures := range map[string][][2]string{
		"find: Order … not found":                 {{"Error: Order #W2378156 not found"}, {"order 12 not found."}, {"Order not found"}, {"Order SDZQKO not found", `{"ids": ["SDZQKO"]}`}},
		"find: Order … is locked":                 {{"Order 7f9c2ba4-e88f-11ee-9e0f-0242ac120002 is locked"}, {`{"error": {"code": 17, "message": "Order \"blue one\" is locked"}}`}},
		"find: No trains to …":                    {{"No trains to New York", `{"to": "New York", "class": "train"}`}, {"No trains to 杭州", `{"to": "杭州"}`}},
		"find: total is …, but paid …":            {{"total is $1,204.50, but paid $3"}, {"total is -7.5, but paid 12%"}},
		"find: HTTP 503 from …":                   {{"HTTP 503 from https://a.example/x?id=1"}, {"HTTP 503 from 10.0.0.1:8080"}},
		"find: HTTP 404 from …":                   {{"HTTP 404 from https://a.example/y"}},
		"find: KeyError: …":                       {{"Traceback (most recent call last):\n  File \"a.py\", line 3\nKeyError: 'seat'"}, {"KeyError: 'row'\nmore"}},
		"find: ValueError: bad seat":              {{"Tool failed: Traceback (most recent call last):\r\n  File \"a.py\", line 3\r\nValueError: bad seat\r\nSee the manual."}, {"ValueError: bad seat"}},
		"find: Tool raised: no seats":             {{"Tool raised:\n  no seats\n  at a.js:3"}},
		"find: Tool raised: no meals":             {{"Tool raised:\r\nno meals"}},
		"find: No flights on …":                   {{"No flights on Monday, May 5"}, {"No flights on 6th of June 2027"}, {"No flights on Sat, 02 Jan 2027 9:30 AM"}},
		"find: can't mail …, it's bad":            {{"can't mail ann@example.com, it's bad"}, {"can't mail bo@example.org, it's bad"}},
		"find: no such file …":                    {{"no such file /srv/data/a.txt"}, {`no such file C:\data\b.txt`}},
		"find: 订单…不存在":                            {{"订单12345不存在"}, {"订单TR-777不存在"}},
		"find: Error code: 429 - Slow down for …": {{"Error code: 429 - {'error': {'message': 'Slow down for 20s', 'id': 'abc'}}"}},
	} {
		for i, failure := range failures {
			run := s.run("find", failure[0])
			run.ToolCalls[0].Arguments = failure[1]
			form, err := newFormReader(s.set).read(t.Context(), run, trace.Score{Scorer: "tools_ok", SpanID: run.ToolCalls[0].SpanID})
			if i == 0 {
				if other, taken := titles[form.ID]; taken || form.Message != title {
					t.Errorf("%q has the title %q, want %q; its id is also that of %q", failure[0], form.Message, title, other)
				}
				titles[form.ID] = title
			}
			if err != nil || titles[form.ID] != title {
				t.Errorf("%q reads as %q, not as %q: %v", failure[0], form.Message, title, err)
			}
		}
	}
}

func TestAStoredReasonIsRedactedWithItsTrace(t *testing.T) {
	s := &shop{tb: t}
	s.configure(toolsOK)
	run := s.run("find", "")
	run.ToolCalls[0].Result = `{"last_name": "Qwabe"}`
	form, err := newFormReader(s.set).read(t.Context(), run, trace.Score{Scorer: "hook", Reason: "kept Qwabe waiting"})
	if want := "kept … waiting"; err != nil || form.Message != want {
		t.Errorf("the title is %q, want %q: %v", form.Message, want, err)
	}
}
