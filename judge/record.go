package judge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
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
	ev, restore := ev.mapText(mask.Text).withShortPlaceholders()
	r := ev.fit(j.system, j.systemTokens, j.model.Config().MaxInputTokens, key)
	r.restore = restore
	return r
}

var shortPlaceholder = regexp.MustCompile(`\[[A-Z][A-Z0-9_]*_\d+\]`)

// withShortPlaceholders numbers the placeholders in order of appearance, as in [NAME_1]. Redaction's own
// take twice the tokens and differ from trace to trace, which would keep a provider from caching the setup.
func (ev evidence) withShortPlaceholders() (short evidence, restore *strings.Replacer) {
	taken := map[string]bool{} // text that only looks like one must not come to stand for a value
	for _, s := range ev.steps() {
		for _, text := range shortPlaceholder.FindAllString(s.text, -1) {
			taken[text] = true
		}
	}
	var back []string
	numbered, counts := map[string]string{}, map[string]int{}
	short = ev.mapText(func(text string) string {
		var b strings.Builder
		done := 0
		for _, m := range redact.Placeholders(text) {
			own := text[m.Start:m.End]
			if numbered[own] == "" {
				for numbered[own] == "" || taken[numbered[own]] {
					counts[m.Kind]++
					numbered[own] = fmt.Sprintf("[%s_%d]", m.Kind, counts[m.Kind])
				}
				back = append(back, numbered[own], own)
			}
			b.WriteString(text[done:m.Start] + numbered[own])
			done = m.End
		}
		return b.String() + text[done:]
	})
	return short, strings.NewReplacer(back...)
}

// compacted rewrites tools' results in fewer tokens. With pointers, what an earlier result in the same
// section showed is not shown again.
func (ev evidence) compacted(pointers bool) evidence {
	ev.sections = slices.Clone(ev.sections)
	for i, sec := range ev.sections {
		c := compactor{}
		ev.sections[i].steps = slices.Clone(sec.steps)
		for k, s := range sec.steps {
			if !pointers {
				s.span = 0
			}
			if s.isResult {
				ev.sections[i].steps[k].text = c.compact(s.text, s.span)
			}
		}
	}
	return ev
}

// fenceCode returns a code that the evidence does not hold, so that no text can pass for a fence.
func (ev evidence) fenceCode(seed string) string {
	steps := ev.steps()
	for sum := sha256.Sum256([]byte(seed)); ; sum = sha256.Sum256(sum[:]) {
		code := fmt.Sprintf("%x", sum[:4])
		if !slices.ContainsFunc(steps, func(s step) bool { return strings.Contains(s.text, code) }) {
			return code
		}
	}
}

// The last line of a record, and of one that has History, as a transcript or as a list of messages.
const (
	closing             = "The record is over. Apply the rubric and reply with the JSON object."
	closingWithMessages = "The record is over. The first %d messages of the conversation are context: assess only what the assistant did after them. " +
		"Apply the rubric and reply with the JSON object."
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
		for _, s := range sec.steps {
			if s.span != 0 {
				s.heading += ", span " + strconv.Itoa(s.span)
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
