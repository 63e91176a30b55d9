package normalize

import (
	"strings"
	"unicode/utf8"

	"github.com/tracegrade/tracegrade/trace"
)

// maxText bounds a trace's text, in which a message counts again for its span and its tool call.
// That leaves room for about three million tokens of conversation.
const maxText = 40 << 20

// tidyText cuts the longest texts of a trace that is too large, and replaces bytes that are not UTF-8.
// Doing it last, on the folded trace, is much less work than doing it on the attributes.
func (r *run) tidyText() {
	size, valid := 0, true
	r.EditText(func(_, text string) string {
		size, valid = size+len(text), valid && utf8.ValidString(text)
		return text
	})
	if size <= maxText && valid {
		return
	}
	longest := maxText
	for longest > 64 && textSize(r.Trace, longest) > maxText {
		longest /= 2
	}
	r.EditText(func(_, text string) string {
		if len(text) > longest {
			r.flag(FlagTextCut)
			text = strings.ToValidUTF8(text[:longest], "")
		}
		if !utf8.ValidString(text) {
			text = strings.ToValidUTF8(text, "\uFFFD")
		}
		return text
	})
}

// textSize is what a trace's texts would add up to if none were longer than longest.
func textSize(t *trace.Trace, longest int) (size int) {
	t.EditText(func(_, text string) string {
		size += min(len(text), longest)
		return text
	})
	return size
}
