package console_test

import (
	"strings"
	"sync"
	"testing"

	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/ingest/deletion"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store"
)

// runs returns some of one agent's, numbered from first.
func runs(first, count int, agent string) (all []run) {
	for n := range count {
		all = append(all, run{n: first + n, text: agent})
	}
	return all
}

func (s team) labels(t *testing.T, scorer string) []store.Label {
	t.Helper()
	found, err := s.Backend.Quality.Labels(t.Context(), quality.LabelsRequest{Scorer: scorer})
	if err != nil {
		t.Fatal(err)
	}
	return found.Items
}

func testSharedQueue(t *testing.T, s team) {
	send(t, s.Service, runs(100, 8, "shared")...)
	var mu sync.Mutex
	givenTo := map[string]string{}
	var reviewers sync.WaitGroup
	s.ann.open("/review?scorer=shared", "Does this run pass shared?")
	s.bob.open("/review?scorer=shared", "Does this run pass shared?")
	for name, b := range map[string]tab{"ann": s.ann, "bob": s.bob} {
		reviewers.Go(func() {
			for item := b.item(); item != ""; item = b.item() {
				mu.Lock()
				if other, given := givenTo[item]; given {
					t.Errorf("%s was given to %s and to %s", item, other, name)
				}
				givenTo[item] = name
				mu.Unlock()
				b.fill("comment", name+" on "+item)
				b.press("f", "on the last one")
			}
		})
	}
	reviewers.Wait()
	labels := s.labels(t, "shared")
	equal(t, "labels", len(labels), 8)
	for _, l := range labels {
		if l.Author != givenTo[l.TraceID] || l.Comment != l.Author+" on "+l.TraceID || !l.Random || l.Passed {
			t.Errorf("%s was given to %s, and has %+v", l.TraceID, givenTo[l.TraceID], l)
		}
	}

	if text := s.bob.open("/review?scorer=shared&second=true", "Does this run pass"); strings.Contains(text, "ann on") || givenTo[s.bob.item()] != "ann" {
		t.Errorf("a second opinion must be blind, and on another's trace: %s", text)
	}
	s.bob.press("p")
	s.ann.open("/scorers/shared", "They agree on 0% of 1 pair", "7 disagreements with the scorer")
	s.ann.follow("Settle 1 disagreement", "People disagree", "by ann", "by bob")
	s.ann.follow("Settle as fail", "No disagreement waits")
	s.ann.open("/scorers/shared", "8 disagreements with the scorer")
}

// leaveAndPressAgain is leave, with a click on a button of the next page just after that is drawn, which must send nothing.
func (b tab) leaveAndPressAgain(script, selector string, want ...string) {
	b.t.Helper()
	b.eval(`(sessionStorage.setItem("again", "` + selector + `"), sessionStorage.removeItem("sent"))`)
	_, err := chromedp.Call(b.ctx, cdppage.AddScriptToEvaluateOnNewDocument, cdppage.AddScriptToEvaluateOnNewDocumentParams{Source: `
		addEventListener("DOMContentLoaded", () => {
			const button = sessionStorage.getItem("again");
			sessionStorage.removeItem("again");
			if (button) setTimeout(() => {
				document.querySelector(button).click();
				sessionStorage.setItem("sent", document.querySelector("form[aria-busy]") !== null);
			}, 100);
		});`})
	if err != nil {
		b.t.Fatal(err)
	}
	b.leave(script, want...)
	var sent string
	servertest.Eventually(b.t, "the button is pressed again", func() bool {
		sent, _ = b.try(`sessionStorage.getItem("sent") ?? ""`)
		return sent != ""
	})
	equal(b.t, "a second press is sent", sent, "false")
}

func testOneAnswer(t *testing.T, s team) {
	send(t, s.Service, runs(200, 4, "keys")...)
	b := s.ann
	b.open("/review?scorer=keys", "The pass mark is")
	first := b.item()
	// One script presses twice, since a slow machine could put the next page's pause between two keys.
	const pressP = `document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "p", bubbles: true}))`
	b.leaveAndPressAgain(pressP+", "+pressP, "[data-key=p]", "You said pass")
	equal(t, "labels after three presses", len(s.labels(t, "keys")), 1)

	second := b.item()
	b.fill("comment", "not sure")
	b.press("f", "You said fail")
	b.leave("history.back()", "Does this run pass")
	equal(t, "the trace after Back", b.item(), second)
	b.press("p", "You said pass")
	if labels := s.labels(t, "keys"); len(labels) != 2 || labels[0].TraceID != second || !labels[0].Passed || labels[1].TraceID != first {
		t.Errorf("after fail, Back and pass: %+v", labels)
	}

	b.press("u", "Does this run pass")
	equal(t, "the trace after undo", b.item(), second)
	equal(t, "the comment after undo", b.value("comment"), "not sure")
	equal(t, "labels after undo", len(s.labels(t, "keys")), 1)

	b.fill("comment", "half a thought")
	b.leave("location.reload()")
	equal(t, "the comment after a reload", b.value("comment"), "half a thought")

	b.press("n")
	equal(t, "the next trace's comment", b.value("comment"), "")
	s.bob.open("/review?scorer=keys", "Does this run pass")
	equal(t, "the trace that the other skipped", s.bob.item(), second)

	third := b.item()
	b.eval(`fetch("/signout", {method: "POST"}).then(() => (window.out = true))`)
	servertest.Eventually(t, "the sign-in has ended", func() bool { return b.eval("window.out") == "true" })
	b.fill("comment", "a long thought")
	b.press("f", "Your sign-in has ended", "a long thought")
	b.fill("token", "mistyped")
	b.click(".signin button", "That token cannot sign in", "a long thought")
	b.fill("token", s.annsToken)
	b.click(".signin button", "You said fail", "Does this run pass keys?")
	if l := s.labels(t, "keys")[0]; l.TraceID != third || l.Comment != "a long thought" || l.Author != "ann" || !l.Random {
		t.Errorf("after signing in again: %+v", l)
	}

	// The service goes away while an answer is on its way.
	b.fill("comment", "kept")
	b.eval(`(window.fetch = () => Promise.reject(new TypeError()), $("[data-key=p]").click())`)
	b.see("Not saved. The service cannot be reached")
	equal(t, "the comment", b.value("comment"), "kept")
}

func (s team) promoteDisliked(t *testing.T, disliked ...run) {
	t.Helper()
	send(t, s.Service, disliked...)
	for _, r := range disliked {
		if _, err := s.Backend.Ingest.AddFeedback(t.Context(), ingest.NewFeedback{TraceID: r.id(), Name: "thumbs", Value: new(0.0), Comment: "Useless for " + r.text}); err != nil {
			t.Fatal(err)
		}
	}
	servertest.Settle(t, s.Service)
	if _, err := s.Backend.Datasets.Promote(t.Context(), catalog.DatasetRef{Name: "disliked"}); err != nil {
		t.Fatal(err)
	}
}

func (s team) dislikedCases(t *testing.T, status string) []catalog.Case {
	t.Helper()
	found, err := s.Backend.Datasets.Cases(t.Context(), catalog.CasesRequest{Name: "disliked", Status: status})
	if err != nil {
		t.Fatal(err)
	}
	return found.Items
}

func testCaseReview(t *testing.T, s team) {
	s.promoteDisliked(t, run{n: 400, text: "refunds"}, run{n: 401, text: "luggage"}, run{n: 402, text: "seats"})
	pending := len(s.dislikedCases(t, "pending"))
	b := s.ann
	b.open("/review?dataset=disliked", "thumbs", "down", "Useless for")
	first := b.item()
	if s.bob.open("/review?dataset=disliked", "Keep this case"); s.bob.item() == first {
		t.Error("both were given one case")
	}
	b.typeIn("tags", "urgent"+kb.Enter)
	b.eval(`$("[name=expected]").dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", ctrlKey: true, bubbles: true}))`)
	b.leaveAndPressAgain(`($("[data-key=x]").click(), $("[data-key=x]").click())`, "[data-key=x]", "You rejected the last one")
	if removed := s.dislikedCases(t, "removed"); len(removed) != 1 || removed[0].ID != first || len(s.dislikedCases(t, "pending")) != pending-1 {
		t.Errorf("Enter and a double click removed %d cases, or approved one", len(removed))
	}
	b.press("u", "Keep this case")
	equal(t, "the case after undo", b.item(), first)
	equal(t, "the tags that were typed before Reject", b.value("tags"), "urgent")
	equal(t, "pending cases after undo", len(s.dislikedCases(t, "pending")), pending)

	s.bob.open("/datasets/disliked/cases/"+first, "ann reopened it")
	b.press("x", "You rejected")
	s.bob.eval(`$("[value=approve]").click()`)
	s.bob.see("Not saved", "ann removed it")
	equal(t, "removed cases", len(s.dislikedCases(t, "removed")), 1)

	b.open("/datasets/disliked?agent=杭州", "1 case found", "Ask 杭州")
	b.open("/datasets/disliked?text=改签", "1 case found", "Ask 杭州")
}

func testCaseEdits(t *testing.T, s team) {
	own, folded := run{n: 500, text: "Turin"}, run{n: 501, text: "Turin"}
	send(t, s.Service, own, folded, run{n: 502, text: "Graz"})
	add := func(r run) string {
		added, err := s.Backend.Datasets.AddCase(t.Context(), catalog.AddCaseRequest{Name: "edits", TraceID: r.id()})
		if err != nil {
			t.Fatal(err)
		}
		return "/datasets/edits/cases/" + added.Case.ID
	}
	address := add(own)
	add(folded)
	add(run{n: 502})
	long := strings.Repeat("The train leaves from platform two. ", 30)
	s.ann.open(address, "2 traces")
	s.bob.open(address)
	s.ann.fill("expected", long+"Pay twenty.")
	s.ann.click("[value=save]", "Saved")
	s.bob.fill("tags", "fares")
	s.bob.click("[value=save]", "Saved", "ann edited it", "bob edited it")
	equal(t, "the first one's answer", s.bob.value("expected"), long+"Pay twenty.")

	s.bob.fill("expected", long+"Pay thirty.")
	s.bob.click("[value=save]", "Saved in version 6")
	s.ann.fill("expected", "Mine")
	s.ann.eval(`$("[value=save]").click()`)
	s.ann.see("Not saved", "in its expected: bob edited it")
	equal(t, "what she typed", s.ann.value("expected"), "Mine")

	s.bob.open("/datasets/edits/versions", "by bob")
	equal(t, "the diff", s.bob.eval(`$("del").textContent + " " + $("ins").textContent`), "twenty thirty")
	s.bob.open("/datasets/edits?version=1", "1 case in version 1")

	s.bob.open(address)
	s.bob.click("[value=remove]", "removed")
	s.bob.typeIn("tags", kb.Enter)
	equal(t, "Enter in Tags restores it", s.bob.eval(`$("form[aria-busy]") !== null || !$("[value=approve]")`), "false")
	add(own)
	s.bob.open(address, "active")
	equal(t, "its edits after it was added again", s.bob.value("tags")+" "+s.bob.value("expected"), "fares "+long+"Pay thirty.")

	if _, err := s.Backend.Deleter.DeleteTraces(t.Context(), deletion.DeleteRequest{TraceID: folded.id()}); err != nil {
		t.Fatal(err)
	}
	s.bob.open(address, "1 trace\n")
}
