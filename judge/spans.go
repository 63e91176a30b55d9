package judge

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// spanNumbers holds the span id behind each number that the record shows, counting from 1. A number
// takes fewer tokens than an id, and lets runs that differ only in their ids share a verdict.
type spanNumbers []string

// number gives a step the next number. Its span id may be empty, or that of another step.
func (n *spanNumbers) number(spanID string) int {
	*n = append(*n, spanID)
	return len(*n)
}

// numberIfKnown is 0 for a step with no span.
func (n *spanNumbers) numberIfKnown(spanID string) int {
	if spanID == "" {
		return 0
	}
	return n.number(spanID)
}

var (
	spanIDField = regexp.MustCompile(`"(span_id|parent_id|first_failed_span)":"[0-9a-f]{16}"`)
	spanMention = regexp.MustCompile(`\b[Ss]pans? \d{1,6}\b(?:(?:,? and |, )\d{1,6}\b)*`)
	digits      = regexp.MustCompile(`\d+`)
)

// numberFields puts numbers for the span ids in the JSON of a trace's own objects.
func (n *spanNumbers) numberFields(text string) string {
	numbers := map[string]int{}
	for i, id := range *n {
		numbers[id] = i + 1
	}
	return spanIDField.ReplaceAllStringFunc(text, func(field string) string {
		name, id, _ := strings.Cut(field, ":")
		if id = strings.Trim(id, `"`); numbers[id] == 0 {
			numbers[id] = n.number(id)
		}
		return name + ":" + strconv.Itoa(numbers[id])
	})
}

// spanID returns the span of t that a reply names, by its number or its own id, or nothing.
func (n spanNumbers) spanID(named string, t *trace.Trace) string {
	if i, err := strconv.Atoi(strings.TrimPrefix(named, "span ")); err == nil && len(named) < 16 && i >= 1 && i <= len(n) {
		named = n[i-1]
	}
	for i := range t.Spans {
		if t.Spans[i].SpanID == named {
			return named
		}
	}
	return ""
}

// withIDs turns "span 3" in a reason into that span's id, which is what its reader can look up.
func (n spanNumbers) withIDs(reason string) string {
	return spanMention.ReplaceAllStringFunc(reason, func(mention string) string {
		numbers := 1 // in "span 3, 40 dollars" only the first is a span
		if mention[len("span")] == 's' {
			numbers = len(mention)
		}
		return digits.ReplaceAllStringFunc(mention, func(number string) string {
			i, _ := strconv.Atoi(number)
			if numbers--; numbers < 0 || i < 1 || i > len(n) || n[i-1] == "" {
				return number
			}
			return n[i-1]
		})
	})
}
