package redact

import (
	"context"
	"slices"

	"github.com/tracegrade/tracegrade/trace"
)

// Line redacts one short text about a trace, such as an error, with the result and the error of Learn
// and Text. It is much cheaper where the trace gives away nothing in the line, which is the usual case.
func (r *Redactor) Line(ctx context.Context, t *trace.Trace, line string) (string, error) {
	if r.analyser == nil {
		return r.LineLocally(t, line), nil
	}
	mask, err := r.Learn(ctx, t, line)
	if err != nil {
		return "", err
	}
	return mask.Text(line), nil
}

// LineLocally is Line without the analyser.
func (r *Redactor) LineLocally(t *trace.Trace, line string) string {
	if r.off || len(r.patterns) == 0 && r.leavesAlone(t, line) { // a pattern's value can be any word
		return line
	}
	return r.LearnLocally(t, line).Text(line)
}

// leavesAlone reports whether it is certain that t gives away nothing in the line. It scans only the
// texts that hold a clue.
func (r *Redactor) leavesAlone(t *trace.Trace, line string) bool {
	m := r.NewMask(t.TraceID)
	own := m.read("", line)
	c := cluesIn(own.view.text)
	if len(own.found)+len(own.placeholders) > 0 {
		return false
	}
	recalls := false // a placeholder can give away a value that no text shares with the line
	clueless := make(map[string]bool, 2*len(t.Spans))
	t.EditText(func(key, text string) string {
		if recalls || clueless[text] {
			return text
		}
		resolved := newView(text, true).text
		if recalls = len(Placeholders(resolved)) > 0; c.areIn(resolved) {
			m.read(key, text)
		} else if len(text) > 32 { // a short one is read again as quickly as it is remembered
			clueless[text] = true
		}
		return text
	})
	m.readAnswers(t.Messages)
	for name := range m.known.names {
		if c.names[name] {
			return false
		}
	}
	return !recalls && len(m.known.search(own.view.text)) == 0
}

// clues are what a text must hold to teach a value that known.search would find in a line.
type clues struct {
	names   map[string]bool     // folded words
	phrases map[string][]string // with ASCII in lower case, by their first minPhrase bytes
	digits  bool                // any digit, since a number or a date has many spellings
	// heads is set at the head of each name and phrase. It spares most places of a text the maps.
	heads [1024]bool
}

// head is a hash of the first two bytes of s, in any letter case.
func head(s string) int { return (int(s[0]|0x20)*31 + int(at(s, 1)|0x20)) % len(clues{}.heads) }

// nameClues returns words of which at least one is a known name wherever searchNames finds anything in the line.
func nameClues(line string) map[string]bool {
	names, lower := map[string]bool{}, lowerASCII(line)
	ifKnown := &known{names: map[string]bool{}}
	var earlier []Match
	for start, end := range words(line) {
		m, word := Match{Start: start, End: end}, fold(line[start:end])
		ifKnown.names[word] = true
		// A pair has an initial between its words at most.
		endsPair := slices.ContainsFunc(earlier[max(0, len(earlier)-2):], func(first Match) bool {
			return arePaired(line, first, m) && !names[fold(line[first.Start:first.End])]
		})
		if word != "" && (endsPair || ifKnown.standsAlone(line, m)) {
			names[word] = true
		}
		for n := (end - start + 1) / 2; n <= end-start-2 && mayBeJoint(line[start:end]); n++ { // the longer of two names
			names[lower[start:start+n]], names[lower[end-n:end]] = true, true
		}
		earlier = append(earlier, m)
	}
	return names
}

func cluesIn(line string) *clues {
	c, lower := &clues{names: nameClues(line), phrases: map[string][]string{}}, lowerASCII(line)
	for name := range c.names {
		c.heads[head(name)] = true
	}
	for i := range len(line) {
		if !startsValue(line, i) {
			continue
		}
		if phrase := shortestPhrase(lower[i:]); phrase != "" {
			c.phrases[phrase[:minPhrase]] = append(c.phrases[phrase[:minPhrase]], phrase)
			c.heads[head(phrase)] = true
		}
		digitGroups(line, i, func(string, int) { c.digits = true })
	}
	datesWith(line, func(string) bool { return true }, func(int, int, []date) bool {
		c.digits = true
		return true
	})
	return c
}

// shortestPhrase returns the start that all phrases share which could be known and begin s.
func shortestPhrase(s string) string {
	for end := minPhrase; end <= len(s); end++ {
		if endsValue(s, end) && s[end-1] != ' ' && !isPlainWord(s[:end]) {
			return s[:end]
		}
	}
	return ""
}

func (c *clues) areIn(text string) bool {
	if c.digits && hasDigit(text) {
		return true
	}
	for start, end := range words(text) {
		if word := text[start:end]; (c.heads[head(word)] || !isASCII(word)) && c.names[fold(word)] {
			return true
		}
	}
	for i := 0; i+minPhrase <= len(text); i++ {
		if c.heads[head(text[i:])] && slices.ContainsFunc(c.phrases[lowerASCII(text[i:i+minPhrase])], func(phrase string) bool {
			return lowerASCII(ahead(text, i, len(phrase))) == phrase
		}) {
			return true
		}
	}
	return false
}

// isPlainWord reports whether s is one word of the language, which is not learned as an address or a secret.
func isPlainWord(s string) bool { return isASCII(s) && s == wordAt(s, 0) && isVocabulary(s) }
