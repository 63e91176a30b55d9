package console

import (
	"errors"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"reflect"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// absent stands for a number that is not known, which must never look like zero.
const absent = "–"

func templateFuncs() template.FuncMap {
	return template.FuncMap{
		"static":         staticAddress,
		"count":          orAbsent(format.Count[float64]),
		"percent":        orAbsent(format.Percent),
		"usd":            orAbsent(format.USD),
		"millis":         orAbsent(format.Millis),
		"decimal":        orAbsent(format.Decimal),
		"width":          orAbsent(func(share float64) string { return format.Decimal(100 * min(share, 1)) }),
		"share":          share,
		"join":           strings.Join,
		"contains":       strings.Contains,
		"plural":         plural,
		"ago":            ago,
		"stamp":          stamp,
		"snip":           snip,
		"short":          func(id string) string { return id[:min(len(id), 8)] },
		"pretty":         pretty,
		"segment":        url.PathEscape,
		"tone":           tone,
		"verdict":        verdict,
		"passOrFail":     passOrFail,
		"sum":            func(a, b int64) int64 { return a + b },
		"isBad":          func(f trace.Feedback) bool { return f.Value != nil && trace.IsBadFeedback(f.Name, *f.Value) },
		"labelledScorer": datasets.LabelledScorer,
		"trimSuffix":     strings.TrimSuffix,
		"whyPartial":     normalize.WhyPartial,
		"within":         within,
		"options":        options,
		"list":           func(items ...string) []string { return items },
		"minute":         minute,
		"periodEnd":      periodEnd,
		"sentence":       sentence,
		"wordDiff":       wordDiff,
	}
}

// orAbsent lets a template format any number, or a pointer to one.
func orAbsent(write func(float64) string) func(any) string {
	return func(v any) string {
		if n, ok := number(v); ok {
			return write(n)
		}
		return absent
	}
}

func number(v any) (float64, bool) {
	n := reflect.Indirect(reflect.ValueOf(v))
	if !n.IsValid() {
		return 0, false
	}
	return n.Convert(reflect.TypeFor[float64]()).Float(), true
}

// share is nil where the whole is zero or unknown.
func share(part, whole any) *float64 {
	p, known := number(part)
	if w, _ := number(whole); known && w > 0 {
		return new(p / w)
	}
	return nil
}

// brief is format.Count for where there is little room.
func brief(n float64) string {
	switch {
	case n >= 1e6:
		return format.Decimal(n/1e6) + "M"
	case n >= 1e3:
		return format.Decimal(n/1e3) + "k"
	}
	return format.Decimal(n)
}

func plural(v any, noun string) string {
	n, _ := number(v)
	return format.Plural(n, noun)
}

func stamp(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

// minute returns an end of a period as a browser's date and time field takes it, or nothing if it is no date.
func minute(moment string) string {
	for _, layout := range []string{minuteLayout, time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, moment); err == nil {
			return t.UTC().Format(minuteLayout)
		}
	}
	return ""
}

// periodEnd words an end of a period. A duration counts back from a later end, or from now if there is none.
func periodEnd(moment, laterEnd string) string {
	switch _, err := config.ParseDuration(moment); {
	case err != nil:
		return moment
	case laterEnd != "":
		return moment + " earlier"
	}
	return moment + " ago"
}

func ago(t time.Time) string {
	switch d := time.Since(t); {
	case d < -time.Minute || d >= 48*time.Hour:
		return t.UTC().Format("2 Jan 2006")
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", int(d.Minutes()))
	default:
		return fmt.Sprintf("%d h ago", int(d.Hours()))
	}
}

// cut returns the first n characters of s, and whether that left any out.
func cut(s string, n int) (string, bool) {
	for i := range s {
		if n--; n < 0 {
			return s[:i], true
		}
	}
	return s, false
}

func snip(n int, s string) string {
	if start, more := cut(s, n); more {
		return start + "…"
	}
	return s
}

// pretty shows JSON's escaped characters as written, and indents it unless it is short. Other text is
// left alone, and so is JSON nested so deeply that the indents would dwarf it.
func pretty(s string) string {
	const oneLine, deepest = 72, 24
	if !strings.HasPrefix(s, "{") && !strings.HasPrefix(s, "[") {
		return s
	}
	for d := jsontext.NewDecoder(strings.NewReader(s)); ; {
		if _, err := d.ReadToken(); errors.Is(err, io.EOF) {
			break
		} else if err != nil || d.StackDepth() > deepest {
			return s
		}
	}
	v := jsontext.Value(s)
	if v.Format(jsontext.Multiline(len(s) > oneLine), jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(len(s) <= oneLine)) != nil {
		return s
	}
	return string(v)
}

// tone is the class that gives a score its colour.
func tone(s trace.Score) string {
	switch s.Status {
	case trace.OK:
		return passOrFail(!s.Failed())
	case trace.Errored:
		return "warn"
	}
	return "quiet"
}

func verdict(s trace.Score) string {
	if s.Status == trace.OK {
		return tone(s)
	}
	return string(s.Status)
}

func passOrFail(passed bool) string {
	if passed {
		return "pass"
	}
	return "fail"
}

// sentence turns a message written for a terminal into one for a page.
func sentence(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(s[size:], ".") + "."
}
