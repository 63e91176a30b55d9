package console

import (
	"regexp"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// piece is a stretch of two texts that are compared. Kind is "same", "removed" or "added".
type piece struct{ Kind, Text string }

// A word, or any other one character. Scripts that are written without spaces go by the character.
var token = regexp.MustCompile(`(?s)[\p{Latin}\p{Cyrillic}\p{Greek}\pN]+|.`)

// wordDiff compares two texts word by word, and shortens the long stretches that they share.
func wordDiff(from, to string) []piece {
	const around = 60 // characters kept beside a change

	// The library compares runes, so each distinct word stands in as one, from beyond the surrogates.
	const firstRune = 0xE000
	var words []string
	runeOf := map[string]rune{}
	encode := func(text string) (runes []rune) {
		for _, word := range token.FindAllString(text, -1) {
			if runeOf[word] == 0 {
				runeOf[word], words = firstRune+rune(len(words)), append(words, word)
			}
			runes = append(runes, runeOf[word])
		}
		return runes
	}
	differ := diffmatchpatch.New()
	var pieces []piece
	for _, d := range differ.DiffCleanupEfficiency(differ.DiffMainRunes(encode(from), encode(to), false)) {
		var text []rune
		for _, r := range d.Text {
			text = append(text, []rune(words[r-firstRune])...)
		}
		switch {
		case d.Type == diffmatchpatch.DiffDelete:
			pieces = append(pieces, piece{"removed", string(text)})
		case d.Type == diffmatchpatch.DiffInsert:
			pieces = append(pieces, piece{"added", string(text)})
		case len(text) > 3*around:
			pieces = append(pieces, piece{"same", string(text[:around]) + " […] " + string(text[len(text)-around:])})
		default:
			pieces = append(pieces, piece{"same", string(text)})
		}
	}
	return pieces
}
