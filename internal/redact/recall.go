package redact

import (
	"iter"
	"strconv"
	"strings"
)

// recall learns the values that a trace holds both in clear and as placeholders. That happens where
// its parts were redacted apart: in separate requests, or by earlier settings. A placeholder cannot be
// read back, so whatever could be its value is hashed and compared.
func (m *Mask) recall() {
	present, kinds := map[string]bool{}, map[string]bool{}
	for _, t := range m.texts {
		for _, p := range t.placeholders {
			present[t.view.text[p.Start:p.End]], kinds[p.Kind] = true, true
		}
	}
	if len(present) == 0 {
		return
	}
	tried := map[Match]bool{}
	for _, t := range m.texts {
		possibleValues(t.view.text, func(kind, value string) {
			if candidate := (Match{Kind: kind, value: value, guess: true}); kinds[kind] && !tried[candidate] {
				if tried[candidate] = true; present[m.r.placeholder(m.traceID, candidate)] {
					m.known.learn(candidate)
				}
			}
		})
	}
}

// possibleValues calls try with each part of s that has the shape of a value of some kind.
func possibleValues(s string, try func(kind, value string)) {
	for start, end := range tokens(s) {
		token := s[start:end]
		if isDigit(token[0]) {
			digitGroups(s, start, func(number string, _ int) {
				try(Phone, number)
				try(Card, number)
				try(NationalID, number)
			})
			for last, n := end, 0; n < 4 && nextWord(s, last) != ""; n++ {
				last += 1 + len(nextWord(s, last))
				try(Address, s[start:last])
			}
		}
		if len(token) >= 6 && hasDigit(token) && hasLetter(token) {
			try(Secret, token)
		}
		for from, to := range words(token) {
			// An everyday word is left out, or a second redaction could take more of it than the first.
			if word := token[from:to]; (isCapitalised(word) || strings.Contains(token, "_")) && !isEveryday(word) {
				try(Name, word)
			}
		}
	}
	isPast := func(year string) bool {
		n, _ := strconv.Atoi(year)
		return n > 1900 && n < recentYear
	}
	datesWith(s, isPast, func(_, _ int, readings []date) bool {
		for _, d := range readings {
			try(BirthDate, d.String())
		}
		return true
	})
}

// tokens yields where each run of letters, digits, _ and - starts and ends.
func tokens(s string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for end := 0; end < len(s); end++ {
			start := end
			for end < len(s) && inToken[s[end]] {
				end++
			}
			if end > start && !yield(start, end) {
				return
			}
		}
	}
}
