package judge

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"sync"
	"unicode/utf8"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/trace/tokens"
)

const (
	// minText is the fewest bytes that a text is cut to. Below it, whole steps go instead.
	minText = 400
	// minSteps keeps a transcript's first turn, its answer and how it ended.
	minSteps = 4
	// minRoom is the fewest tokens that the fixed part of a prompt must leave for the evidence.
	minRoom = 256
	// maxTokenBytes bounds how much of a huge trace is tokenized. Prose has about four bytes a token.
	maxTokenBytes = 8
	// fenceBytes is what a fence adds to a heading.
	fenceBytes = len("--- 01234567 , span 12\n\n")
)

// checkRoom prepares the count of the fixed part, and refuses a limit that leaves no room beside it.
func (j *Judge) checkRoom() error {
	limit := j.model.Config().MaxInputTokens
	j.systemTokens = sync.OnceValue(func() int { return tokens.Count(j.system) })
	if len(j.system)+minRoom > limit && j.systemTokens()+minRoom > limit {
		return config.Fieldf("rubric", "the instructions take %d tokens, which leaves too little of the model's max_input_tokens (%d) for the trace",
			j.systemTokens(), limit)
	}
	return nil
}

// fit renders the evidence so that it and the system prompt take at most limit tokens.
func (ev evidence) fit(system string, systemTokens func() int, limit int, key string) record {
	// A token is at least a byte, so most prompts need no counting.
	whole := ev.compacted(true).render(key)
	if len(whole.text)+len(system) <= limit {
		return whole
	}
	room := max(limit-systemTokens(), 0)
	if len(whole.text) <= room*maxTokenBytes && tokens.Count(whole.text) <= room {
		return whole
	}
	ev = ev.compacted(false) // what a pointer points to might be cut
	for size := min(ev.size()-1, room*maxTokenBytes); ; {
		r := ev.within(size).render(key)
		count := tokens.Count(r.text)
		if r.truncated = true; count <= room || size <= 0 {
			return r
		}
		size = int(0.97 * float64(size) * float64(room) / float64(count))
	}
}

// size is about the bytes that the steps take when rendered.
func (ev evidence) size() int { return ev.sizeWith(math.MaxInt) }

// sizeWith is the size when no text is longer than longest.
func (ev evidence) sizeWith(longest int) int {
	size := 0
	for _, s := range ev.steps() {
		size += fenceBytes + len(s.heading) + min(len(s.text), longest)
	}
	return size
}

// within cuts the evidence to size bytes. The longest texts lose their middles first, all to the same
// length, so short turns stay whole. If that is not enough, the middle steps of the transcript go.
func (ev evidence) within(size int) evidence {
	most := 0
	for _, sec := range ev.sections {
		most = max(most, len(sec.steps))
	}
	steps := sort.Search(most+1, func(n int) bool { return n > minSteps && ev.withSteps(n).sizeWith(minText) > size }) - 1
	ev = ev.withSteps(steps)
	longest := sort.Search(size+1, func(n int) bool { return ev.sizeWith(n) > size }) - 1
	return ev.mapText(func(text string) string { return shorten(text, longest) })
}

// withSteps keeps n steps of each section: the first half and the last.
func (ev evidence) withSteps(n int) evidence {
	ev.sections = slices.Clone(ev.sections)
	for i, sec := range ev.sections {
		if gone := len(sec.steps) - n; gone > 0 {
			gap := step{heading: fmt.Sprintf("%d steps are left out here for length", gone)}
			ev.sections[i].steps = slices.Concat(sec.steps[:n/2], []step{gap}, sec.steps[n/2+gone:])
		}
	}
	return ev
}

// shorten keeps the start and the end of a text, in about size bytes, and says what is left out.
func shorten(text string, size int) string {
	const notice = "\n[... %d characters left out for length ...]\n"
	if len(text) <= max(size, len(notice)) {
		return text
	}
	half := max(size-len(notice)-8, 0) / 2
	head, tail := half, len(text)-half
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return text[:head] + fmt.Sprintf(notice, utf8.RuneCountInString(text[head:tail])) + text[tail:]
}
