package judge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/trace"
)

// recordForm is part of every judge's version, since the form of the record decides verdicts as its
// rubric does. Raise it when the same trace would be laid out differently.
const recordForm = 2

// record is the user message of a prompt.
type record struct {
	text      string
	shared    int // how many of its first bytes are the same for all runs with the same setup
	truncated bool
	// restore turns the placeholders in a reply back into the trace's own.
	restore *strings.Replacer
}

// mask reads the whole trace, since a name that one part gives away must not be shown in another.
func (j *Judge) mask(ctx context.Context, t *trace.Trace, ev evidence) (*redact.Mask, error) {
	var texts []string
	for _, s := range ev.steps() {
		texts = append(texts, s.text)
	}
	mask, err := j.redactor.Learn(ctx, t, texts...)
	if err != nil {
		return nil, cmp.Or[error](ctx.Err(), &model.Postponed{For: redact.AnalyserPause, Reason: err.Error()})
	}
	return mask, nil
}

// record redacts the evidence, makes it compact, fits it to the model and fences it. Redaction comes
// first, since it goes by the keys of JSON, and half of a secret is not recognised.
func (j *Judge) record(ev evidence, key string, mask *redact.Mask) record {
	ev, restore := ev.mapText(mask.Text).withSteadyPlaceholders()
	r := ev.compacted().fit(j.system, j.systemTokens, j.model.Config().MaxInputTokens, key)
	r.restore = restore
	return r
}

// maxSteady bounds the work on a setup that is full of personal data, and so is not shared anyway.
const maxSteady = 100

// withSteadyPlaceholders numbers the placeholders of the setup, there and wherever else they stand.
// Redaction makes them differ from trace to trace, which would keep a provider from caching the setup.
func (ev evidence) withSteadyPlaceholders() (steady evidence, restore *strings.Replacer) {
	var forth, back []string
	seen, n, steps := map[string]bool{}, 0, ev.steps()
	for _, s := range ev.setup().steps() {
		for _, m := range redact.Placeholders(s.text) {
			if own := s.text[m.Start:m.End]; !seen[own] && n < maxSteady {
				var numbered string
				for numbered == "" || holds(steps, numbered) {
					n++
					numbered = fmt.Sprintf("[%s_%06d]", m.Kind, n)
				}
				seen[own], forth, back = true, append(forth, own, numbered), append(back, numbered, own)
			}
		}
	}
	if n > 0 {
		ev = ev.mapText(strings.NewReplacer(forth...).Replace)
	}
	return ev, strings.NewReplacer(back...)
}

// minRepeat is the fewest bytes of a result for which a pointer to its twin is shorter.
const minRepeat = 80

// compacted rewrites tools' results in fewer tokens, and marks those that are alike.
func (ev evidence) compacted() evidence {
	groups := map[string]int{}
	return ev.mapSteps(func(s step) step {
		if !s.isResult {
			return s
		}
		if s.text = compact(s.text); len(s.text) >= minRepeat && s.span != 0 {
			if groups[s.text] == 0 {
				groups[s.text] = len(groups) + 1
			}
			s.alike = groups[s.text]
		}
		return s
	})
}

func holds(steps []step, text string) bool {
	return slices.ContainsFunc(steps, func(s step) bool { return strings.Contains(s.text, text) })
}

// fenceCode returns a code that the evidence does not hold, so that no text can pass for a fence.
func (ev evidence) fenceCode(seed string) string {
	steps := ev.steps()
	for sum := sha256.Sum256([]byte(seed)); ; sum = sha256.Sum256(sum[:]) {
		code := fmt.Sprintf("%x", sum[:4])
		if !holds(steps, code) {
			return code
		}
	}
}

// The last line of a record, and of one that has History.
const (
	closing            = "The record is over. Apply the rubric and reply with the JSON object."
	closingWithHistory = `The record is over. Steps marked "earlier" are context: assess only what the assistant did after them, by what could be done in one turn. ` +
		"Asking the user for something that is needed is fine, and doing nothing is not. Apply the rubric and reply with the JSON object."
)

// render puts the setup first, under a code that follows from the setup alone, so that providers can
// cache it. The run gets a code that follows from key, a hash of everything, so its text cannot foresee it.
func (ev evidence) render(key string) record {
	var b strings.Builder
	b.Grow(ev.size() + 512)
	var r record
	code, setup := ev.fenceCode(key), ev.setup()
	if len(setup.sections) == 0 {
		b.WriteString("=== " + code + " is the code of this record.\n")
	} else {
		setupCode := ev.fenceCode(string(setup.hash("")))
		b.WriteString("=== " + setupCode + " is the code of this record's setup.\n")
		setup.writeSections(&b, setupCode)
		b.WriteString("=== " + setupCode + " The setup is over. From here on the only code is ")
		r.shared = b.Len()
		b.WriteString(code + "\n")
	}
	evidence{sections: ev.sections[len(setup.sections):]}.writeSections(&b, code)
	b.WriteString("=== " + code + " " + ev.closing)
	r.text = b.String()
	return r
}

func (ev evidence) writeSections(b *strings.Builder, code string) {
	for _, sec := range ev.sections {
		b.WriteString("=== " + code + " BEGIN " + sec.name + "\n")
		firstAlike := map[int]int{}
		for _, s := range sec.steps {
			if s.span != 0 {
				s.heading += ", span " + strconv.Itoa(s.span)
			}
			if first := firstAlike[s.alike]; first != 0 {
				s.heading, s.text = s.heading+", the same text as at span "+strconv.Itoa(first), ""
			} else if s.alike != 0 {
				firstAlike[s.alike] = s.span
			}
			if s.heading != "" {
				b.WriteString("--- " + code + " " + s.heading + "\n")
			}
			if s.text != "" {
				b.WriteString(s.text)
				b.WriteByte('\n')
			}
		}
		b.WriteString("=== " + code + " END " + sec.name + "\n")
	}
}
