package console_test

import (
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/server/console"
	"github.com/tracegrade/tracegrade/server/servertest"
)

func TestFromTheOverviewToAProblemAndItsMending(t *testing.T) {
	s := servertest.New(t, rulesConfig)
	lyon := run{n: 1, text: "Lyon", toolFails: true}
	send(t, s, lyon, run{n: 2, text: "Lyon", toolFails: true}, run{n: 3, text: "Oslo", toolFails: true}, run{n: 4, text: "Oslo"})
	found := regexp.MustCompile(`/problems/([0-9a-f]{12})`).FindAllStringSubmatch(page(t, s.URL, nil, "Largest problems", "50.0%", "25.0%"), -1)
	if len(found) != 2 {
		t.Fatalf("the overview links to %q", found)
	}
	address := s.URL + found[0][0]
	page(t, s.URL+"/traces/"+lyon.id(), nil, found[0][0])
	if strings.Contains(page(t, address, nil, "/traces/"+lyon.id()+"#span-"), "Last changed") {
		t.Error("a problem that nobody has touched has an author")
	}
	page(t, address, url.Values{"title": {"No trains"}, "merge": {found[1][1]}}, "No trains", "75.0%", "Wordings")
	page(t, address, url.Values{"status": {"resolved"}}, "Reopen", "Last changed by <b>(admin)</b>")
	page(t, s.URL+"/problems", nil, "No such problems")
	page(t, s.URL+"/problems?since=3h&until=1h", nil, "from <b>3h earlier</b> up to <b>1h ago</b>")
	page(t, s.URL+"/problems?since=2020-01-01", nil, "from <b>2020-01-01</b>")
	page(t, s.URL+"/problems?status=resolved&agent=Oslo", nil, "No trains", "50.0%")

	// The two are releases of different agents, so their rates say nothing of each other.
	page(t, s.URL+"/compare", nil, "cannot be compared", "only Oslo ran them")
	page(t, s.URL+"/compare?by=agent&a=Oslo&b=Lyon", nil, "No scorer shows a clear difference", "&#43;50.0", "more verdicts")
	page(t, s.URL+"/compare?a=Oslo&b=Paris", nil, "the commonest values are")
}

func TestALongComparisonComesAfterItsPage(t *testing.T) {
	s := servertest.New(t, rulesConfig)
	send(t, s, run{n: 1, text: "Lyon", toolFails: true}, run{n: 2, text: "Oslo"})
	defer func(usual int64) { *console.QuickScores = usual }(*console.QuickScores)
	*console.QuickScores = 1

	const verdict = "No scorer shows a clear difference"
	first := page(t, s.URL+"/compare?by=agent", nil, "Every agent", "takes a moment")
	later := regexp.MustCompile(`href="([^"]+)" data-follow`).FindStringSubmatch(first)
	if later == nil || strings.Contains(first, verdict) {
		t.Fatalf("the page waited for the comparison, or does not lead to it:\n%s", first)
	}
	second := page(t, s.URL+html.UnescapeString(later[1]), nil, "Every agent", verdict)
	if strings.Contains(second, "data-follow") {
		t.Error("the comparison's own page leads on again")
	}
	if strings.Contains(second, `name="wait"`) {
		t.Error("a form, such as that for the scope or the dates, leads to a page that waits for its comparison")
	}
}
