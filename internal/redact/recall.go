package redact

// recall learns the values that a trace holds both in clear and as placeholders. That happens where
// its parts were redacted apart: in separate requests, or by earlier settings. A placeholder cannot be
// read back, so each word and number that could be its value is hashed and compared.
func (m *Mask) recall() {
	present := map[string]bool{}
	kinds := map[string]bool{}
	for _, t := range m.texts {
		for _, p := range t.placeholders {
			present[t.view.text[p.Start:p.End]], kinds[p.Kind] = true, true
		}
	}
	if len(present) == 0 {
		return
	}
	tried := map[Match]bool{}
	try := func(kind, value string, guess bool) {
		if candidate := (Match{Kind: kind, value: value, guess: guess}); kinds[kind] && !tried[candidate] {
			tried[candidate] = true
			if present[m.placeholder(candidate)] {
				m.known.learn(candidate)
			}
		}
	}
	for _, t := range m.texts {
		s := t.view.text
		for i := 0; i < len(s); i++ {
			if !inToken[s[i]] {
				continue
			}
			start := i
			for i < len(s) && inToken[s[i]] {
				i++
			}
			m.recallToken(s, start, i, try)
		}
	}
}

func (m *Mask) recallToken(s string, start, end int, try func(kind, value string, guess bool)) {
	token := s[start:end]
	if isDigit(token[0]) {
		digitGroups(s, start, func(number string, _ int) {
			try(Phone, number, false)
			try(Card, number, false)
			try(NationalID, number, false)
		})
	}
	if len(token) >= 6 && hasDigit(token) && hasLetter(token) {
		try(Secret, token, false)
	}
	for from, to := range words(token) {
		// An everyday word is left out, or a second redaction could take more of it than the first.
		if word := token[from:to]; (isCapitalised(word) || len(word) < len(token)) && !isEveryday(word) {
			try(Name, word, true)
		}
	}
}
