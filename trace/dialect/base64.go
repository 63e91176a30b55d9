package dialect

import "strings"

const (
	// minWidth is the narrowest line of wrapped base64. From minBinary on, each line is media in itself.
	minWidth = 16
	// usualWidth is the narrowest that encoders choose. Most ids are shorter.
	usualWidth = 60
)

// base64Run is a stretch of text that may be base64.
type base64Run struct {
	end    int // the index after it
	digits int
	width  int // of its lines, or 0 if it has only one
}

// mayBeList reports whether the lines could as well be ids or keys, one on each.
func (r base64Run) mayBeList() bool {
	return r.width > 0 && (r.width < usualWidth || (r.digits%r.width == 0 && r.digits < minTextFile))
}

func inBase64(c byte) bool { return classOf[c]&base64Digit != 0 }

// readBase64 reads the run that starts at i, with its padding. It is wrapped if its first two lines have
// one width, and then it ends with the first line that has another.
func readBase64(text string, i int) (run base64Run) {
	run.end, run.digits = base64Line(text, i)
	width := run.digits
	for last := width; last == width && width >= minWidth && width < minBinary; {
		gap := lineBreak(text[run.end:])
		if gap == 0 {
			break
		}
		end, digits := base64Line(text, run.end+gap)
		if digits > width || (run.width == 0 && digits < width) {
			break
		}
		run, last = base64Run{end, run.digits + digits, width}, digits
	}
	run.end = len(text) - len(strings.TrimPrefix(strings.TrimPrefix(text[run.end:], "="), "="))
	return run
}

// base64Line returns where the digits that start at i end, and how many they are. Some may be escaped.
func base64Line(text string, i int) (end, digits int) {
	for {
		start := i
		for i < len(text) && inBase64(text[i]) {
			i++
		}
		digits += i - start
		rest := strings.TrimLeft(text[i:], `\`)
		next := len(text) - len(rest)
		switch escaped := next > i; {
		case escaped && strings.HasPrefix(rest, "/"):
			i = next
		case escaped && strings.HasPrefix(rest, "u002B"): // how .NET writes a plus
			i, digits = next+len("u002B"), digits+1
		case strings.HasPrefix(text[i:], "%2B"), strings.HasPrefix(text[i:], "%2F"): // in a URL
			i, digits = i+len("%2B"), digits+1
		default:
			return i, digits
		}
	}
}

// lineBreak returns the length of the line break, plain or escaped, that text starts with, if more base64 follows.
func lineBreak(text string) int {
	rest := text
	for _, c := range [][2]string{{"\r", "r"}, {"\n", "n"}} {
		if bare := strings.TrimLeft(rest, `\`); bare != rest && strings.HasPrefix(bare, c[1]) {
			rest = bare[1:]
		} else {
			rest = strings.TrimPrefix(rest, c[0])
		}
	}
	if len(rest) < len(text) {
		rest = strings.TrimLeft(rest, " ") // YAML indents its lines
	}
	if rest == "" || !inBase64(rest[0]) {
		return 0
	}
	return len(text) - len(rest)
}

// afterEscape returns the index after the character at i, which may be an escape of JSON.
func afterEscape(text string, i int) int {
	if text[i] != '\\' {
		return i + 1
	}
	for i < len(text) && text[i] == '\\' { // JSON inside JSON doubles them
		i++
	}
	switch {
	case strings.HasPrefix(text[i:], "u"):
		return i + len("u0000")
	case strings.HasPrefix(text[i:], "/"):
		return i // a JPEG starts with a slash
	}
	return i + 1
}
