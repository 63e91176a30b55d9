package console_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store"
)

func testLabelsOnATrace(t *testing.T, s team) {
	r := run{n: 300, text: "Oslo"}
	send(t, s.Service, r)
	b := s.ann
	b.open("/traces/"+r.id(), "Your label")
	b.fill("comment", "wrong city")
	b.click(`.own [value=false]`, "labelled fail", "wrong city")
	b.click(`.own [value=true]`, "labelled pass", "wrong city")
	if text := s.bob.open("/traces/"+r.id(), "by ann"); strings.Contains(text, "Remove") {
		t.Error("a reviewer is offered to remove another's label")
	}
	s.bob.click(`.own [value=false]`, "labelled pass", "labelled fail", "People disagree")
	if text := b.click(`form[action="/labels/remove"] button`); strings.Contains(text, "wrong city") {
		t.Error("the label is still there")
	}
}

func testSettling(t *testing.T, s team) {
	disputed := runs(310, 3, "disputes")
	send(t, s.Service, disputed...)
	var add quality.AddLabelsRequest
	add.IsAdmin = true
	for _, r := range disputed {
		add.Labels = append(add.Labels,
			quality.NewLabel{TraceID: r.id(), Scorer: "disputes", Author: "ann", Passed: new(true)},
			quality.NewLabel{TraceID: r.id(), Scorer: "disputes", Author: "bob", Passed: new(false)})
	}
	if _, err := s.Backend.Quality.AddLabels(t.Context(), add); err != nil {
		t.Fatal(err)
	}
	b := s.ann
	// Neither the end of a page nor a filter hides one side of a disagreement.
	for query, want := range map[string]int{"limit=3": 2, "author=BOB": 3, "author=nobody": 0} {
		text := b.open("/labels?scorer=disputes&" + query)
		equal(t, "ann's labels with "+query, strings.Count(text, "by ann"), want)
		equal(t, "bob's labels with "+query, strings.Count(text, "by bob"), want)
	}
	b.open("/labels?scorer=disputes&limit=3")
	equal(t, "disagreements on the second page", strings.Count(b.press("n"), "Settle as pass"), 1)

	// The next disagreement moves up to where the first one's button was.
	const settle = "[name=settles] + [value=true]"
	b.open("/labels?scorer=disputes&disputed=true")
	b.leaveAndPressAgain(`$("`+settle+`").click()`, settle)
	equal(t, "settlements", len(slices.DeleteFunc(s.labels(t, "disputes"), func(l store.Label) bool { return !l.Settles })), 1)
}

func testAnotherSignIn(t *testing.T, s team) {
	r := run{n: 320, text: "Bern"}
	send(t, s.Service, r)
	b := s.ann
	b.open("/traces/"+r.id(), "Your label")
	b.fill("comment", "ann's own words")
	// As in another tab of the same browser.
	b.eval(`fetch("/signin", {method: "POST", body: new URLSearchParams({token: "` + addUser(t, s.Service, "cy", access.RoleReviewer) + `"})}).then(() => (window.other = true))`)
	servertest.Eventually(t, "cy is signed in", func() bool { return b.eval("window.other") == "true" })
	b.click(".own [value=false]", "Your sign-in has ended", "ann's own words")
	b.fill("token", s.annsToken)
	if text := b.click(".signin button", "by ann", "ann's own words"); strings.Contains(text, "by cy") {
		t.Errorf("the label is cy's too: %s", text)
	}
}
