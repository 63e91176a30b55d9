package redact

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tracegrade/tracegrade/trace"
)

// A Mask redacts the texts of one trace. What it has found in any of them it replaces in all that
// follow, so it should read them all first. It is safe for concurrent use.
type Mask struct {
	r       *Redactor
	traceID string

	mu           sync.Mutex
	known        *known
	texts        map[keyed]*scanned // a trace repeats its messages in spans and tool calls
	placeholders map[Match]string   // by kind and value
}

// textsInASpan is about how many different texts a span adds to its trace.
const textsInASpan = 12

// keyed is a text and the attribute that holds it, if any.
type keyed struct{ key, text string }

// NewMask returns a Mask that has read nothing. Most callers want Learn.
func (r *Redactor) NewMask(traceID string) *Mask {
	return &Mask{r: r, traceID: traceID, known: newKnown(), texts: map[keyed]*scanned{}, placeholders: map[Match]string{}}
}

// Learn returns a Mask that has read all of t, which may be nil, and the other texts. It fails only
// with ErrAnalyser, and then nothing of the trace may be sent.
func (r *Redactor) Learn(ctx context.Context, t *trace.Trace, more ...string) (*Mask, error) {
	m := r.LearnLocally(t, more...)
	if r.off || r.analyser == nil {
		return m, nil
	}
	var texts []string
	for _, t := range m.texts {
		texts = append(texts, t.view.text)
	}
	found, err := r.analyser.find(ctx, texts)
	if err != nil {
		return nil, err
	}
	for _, value := range found {
		m.known.learn(value)
	}
	return m, nil
}

// LearnLocally is Learn without the analyser, for text that is stored and not sent.
func (r *Redactor) LearnLocally(t *trace.Trace, more ...string) *Mask {
	if t == nil {
		t = &trace.Trace{}
	}
	m := r.NewMask(t.TraceID)
	if r.off {
		return m
	}
	m.texts = make(map[keyed]*scanned, textsInASpan*len(t.Spans))
	t.EditText(func(key, text string) string {
		m.read(key, text)
		return text
	})
	for _, text := range more {
		m.read("", text)
	}
	m.readAnswers(t.Messages)
	m.recall()
	for _, label := range []string{t.Service, t.Agent, t.Model} {
		m.known.labels[label] = true
	}
	for _, tool := range t.Tools {
		m.known.labels[tool.Name] = true
	}
	for _, call := range t.ToolCalls {
		m.known.labels[call.Name] = true
	}
	return m
}

// Read learns from one more text. key is the attribute that holds it, or empty.
func (m *Mask) Read(key, text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.read(key, text)
}

// Recall learns the values that the texts read so far hold both in clear and as placeholders.
func (m *Mask) Recall() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recall()
}

// DropTexts frees the texts that were read, keeps what was learned, and returns how many values that is.
func (m *Mask) DropTexts() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.texts, m.placeholders = map[keyed]*scanned{}, map[Match]string{}
	return m.known.size()
}

func (m *Mask) read(key, text string) *scanned {
	t := m.texts[keyed{key, text}]
	if t == nil {
		t = m.r.scan(key, text, true)
		m.texts[keyed{key, text}] = t
		for _, found := range t.found {
			m.known.learn(found)
		}
		for _, word := range t.things {
			m.known.things[word] = true
		}
	}
	return t
}

var questions = map[string]*regexp.Regexp{
	"I am ":           regexp.MustCompile(`(?i)your (?:full |first |last |first and last )?name|who am I (?:speaking|talking)`),
	"date of birth: ": regexp.MustCompile(`(?i)date of birth|birth ?date|\bdob\b`),
	"phone ":          regexp.MustCompile(`(?i)(?:phone|mobile|contact|callback) number`),
	"address: ":       regexp.MustCompile(`(?i)(?:your|shipping|delivery|billing|new|home) address`),
}

// readAnswers reads a user's short reply as if it began with the words of the question, as in
// "What is your name?" and "Xolani Dube".
func (m *Mask) readAnswers(messages []trace.Message) {
	for i := 1; i < len(messages); i++ {
		question, answer := messages[i-1].Content, messages[i].Content
		if messages[i].Role != trace.RoleUser || messages[i-1].Role != trace.RoleAssistant || len(answer) > 80 {
			continue
		}
		answer = answerOpening.ReplaceAllString(answer, "")
		if !hasDigit(ahead(answer, 0, 24)) && (!isCapitalised(answer) || isVocabulary(wordAt(answer, 0))) {
			continue
		}
		question = behind(question, len(question), 200)
		for opening, asks := range questions {
			if asks.MatchString(question) && (opening != "phone " || !strings.Contains(question, "order")) {
				m.read("", opening+answer)
			}
		}
	}
}

var answerOpening = regexp.MustCompile(`(?i)^(?:(?:sure|yes|yeah|ok|okay|of course|it's|it is|its|that's)\b[,.! ]*)+`)

// Text redacts s. JSON stays valid JSON, and text that is already redacted stays as it is.
func (m *Mask) Text(s string) string { return m.Attribute("", s) }

// Attribute is Text for a value whose key can give it away, such as "db.password" or "user.phone".
func (m *Mask) Attribute(key, value string) string {
	if m.r.off || value == "" {
		return value
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	first := m.read(key, value)
	if len(first.found)+m.known.size() == 0 {
		return value
	}
	if first.redacted == "" || first.knownThen != m.known.size() {
		first.redacted = untilStable(value, m.placeholder, func(s string) []Match {
			t := m.read(key, s)
			return slices.DeleteFunc(t.with(t.view.locate(m.known.search(t.view.text))), m.known.isThing)
		})
		first.knownThen = m.known.size()
	}
	return first.redacted
}

// Trace returns a copy of t with all its text redacted. Trace and span ids stay.
func (m *Mask) Trace(t *trace.Trace) *trace.Trace {
	c := t.Clone()
	c.EditText(m.Attribute)
	return c
}

func (m *Mask) placeholder(found Match) string {
	id := Match{Kind: found.Kind, value: found.value}
	if _, ok := m.placeholders[id]; !ok {
		if found.Kind == BirthDate {
			found.value = m.known.reading(found.value)
		}
		m.placeholders[id] = m.r.placeholder(m.traceID, found)
	}
	return m.placeholders[id]
}

// scanned is a text with what it gives away by itself.
type scanned struct {
	view         view
	found        []Match // in the original; they may overlap
	placeholders []Match // in the view
	things       []string

	redacted  string // the last result, which holds until more is learned
	knownThen int
}

// with returns the text's own matches and more, in order, without overlaps, and outside placeholders.
func (t *scanned) with(more []Match) []Match {
	if len(t.placeholders) > 0 && len(more) > 0 {
		placeholders := t.view.locate(slices.Clone(t.placeholders))
		more = slices.DeleteFunc(more, func(m Match) bool { return isInside(m, placeholders) })
	}
	return merge(slices.Concat(t.found, more))
}

// untilStable replaces again while anything is found, since a replacement can uncover a neighbour.
func untilStable(s string, placeholderOf func(Match) string, find func(string) []Match) string {
	for range 6 {
		found := find(s)
		if len(found) == 0 {
			break
		}
		s = replace(s, found, placeholderOf)
	}
	return s
}
