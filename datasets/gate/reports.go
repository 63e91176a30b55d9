package gate

import (
	"encoding/xml"
	"fmt"
	"strings"
	"unicode"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	Time    string       `xml:"time,attr"`
	Failure *junitDetail `xml:"failure"`
	Error   *junitDetail `xml:"error"`
	Skipped *junitDetail `xml:"skipped"`
}

type junitDetail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns the report as a test suite. A case is red only if it blocks the gate; a known failure
// is skipped.
func (r *Report) JUnit(name string) []byte {
	suite := junitSuite{Name: name, Tests: r.Total, Time: fmt.Sprintf("%.3f", r.Seconds)}
	for _, c := range r.Cases {
		seconds := 0.0
		for _, a := range c.Attempts {
			seconds += a.Seconds
		}
		detail := &junitDetail{Message: snip(c.Label()+": "+strings.Join(c.Reasons(), "; "), 300), Text: c.Describe()}
		test := junitCase{Class: name, Name: c.ID, Time: fmt.Sprintf("%.3f", seconds)}
		switch {
		case c.Status == Passed:
		case c.Status == Failed && c.Blocking:
			test.Failure, suite.Failures = detail, suite.Failures+1
		case c.Status == Errored:
			test.Error, suite.Errors = detail, suite.Errors+1
		default:
			test.Skipped, suite.Skipped = detail, suite.Skipped+1
		}
		suite.Cases = append(suite.Cases, test)
	}
	data, _ := xml.MarshalIndent(suite, "  ", "  ") // strings and numbers
	return fmt.Appendf(nil, "%s<testsuites time=%q>\n%s\n</testsuites>\n", xml.Header, suite.Time, data)
}

// Markdown returns the report as a job summary.
func (r *Report) Markdown(name string) []byte {
	const maxRows = 200 // GitHub takes no summary over 1 MiB
	out := fmt.Appendf(nil, "### %s\n\n%s: %s.\n", r.Headline(), code(name, 100), r.Tally())
	if len(r.ByProblem) > 0 {
		out = append(out, "\n| Problem | Cases |\n|---|---|\n"...)
	}
	for _, p := range r.ByProblem[:min(len(r.ByProblem), maxRows)] {
		out = fmt.Appendf(out, "| %s | %s |\n", code(p.Title, 200), p.Outcome())
	}
	notable := r.Notable()
	if len(notable) > 0 {
		out = append(out, "\n| Outcome | Case | Input | Why |\n|---|---|---|---|\n"...)
	}
	for _, c := range notable[:min(len(notable), maxRows)] {
		label := c.Label()
		if c.Blocking {
			label = "**" + label + "**"
		}
		out = fmt.Appendf(out, "| %s | %s | %s | %s |\n", label, code(c.ID, 64), code(c.Input, 120), code(strings.Join(c.Reasons(), "; "), 400))
	}
	if len(notable) > maxRows {
		out = fmt.Appendf(out, "\nAnd %d more.\n", len(notable)-maxRows)
	}
	return out
}

// code makes text a code span in a table's cell, where it can be no link, image, mention or HTML.
// The characters that would end either are replaced by look-alikes.
func code(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case r == '`':
			return '\''
		case r == '|':
			return '¦'
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return ' '
		}
		return r
	}, snip(text, limit))
	if text = strings.Join(strings.Fields(text), " "); text == "" {
		return ""
	}
	return "`" + text + "`"
}

// snip cuts text after limit characters.
func snip(text string, limit int) string {
	if cut := fmt.Sprintf("%.*s", limit, text); cut != text {
		return cut + "…"
	}
	return text
}
