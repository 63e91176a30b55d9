package redact

import (
	"iter"
	"math"
	"sync"
)

// This file tells whether a word that no list has is spelled more like the listed names than like the other listed words.

// gramSlots is how many weights there are. Runs of letters share one by their hash.
const gramSlots = 1 << 16

// grams yields the slot of each run of two to four bytes in a folded word, with its two ends marked.
func grams(word string) iter.Seq[int] {
	return func(yield func(int) bool) {
		marked := "^" + word + "$"
		for start := range len(marked) {
			hash := uint32(0)
			for i, c := range []byte(ahead(marked, start, 4)) {
				if hash = (hash + uint32(c)) * 2654435761; i > 0 && !yield(int(hash>>16)) {
					return
				}
			}
		}
	}
}

// gramWeights has the logarithm of how much more often each run is in a name than in another word.
var gramWeights = sync.OnceValue(func() []float32 {
	inNames, inOthers := make([]float32, gramSlots), make([]float32, gramSlots)
	count := func(counts []float32, word string) (n float32) {
		for slot := range grams(word) {
			counts[slot]++
			n++
		}
		return n
	}
	var names, others float32
	for word, t := range lexicon {
		if t.isName(givenName | familyName) {
			names += count(inNames, word)
		} else if t.has(grammar | common | placeEnd) {
			others += count(inOthers, word)
		}
	}
	for word := range otherWords {
		if !towns[word] {
			others += count(inOthers, word)
		}
	}
	weights := inNames
	for i := range weights {
		weights[i] = float32(math.Log(float64((inNames[i]*others/names + 0.5) / (inOthers[i] + 0.5))))
	}
	return weights
})

// nameLike is the mean weight from which a word counts. About half of the names in no list reach it, and
// so do a fifth of brands, so it needs a sentence that fits as well.
const nameLike = 0.2

// isSpelledLikeName reports whether a word is unknown, and made of the letters that names are made of.
func isSpelledLikeName(word string) bool {
	if word = fold(word); len(word) < 4 || !isUnknown(word) {
		return false
	}
	var sum, n float32
	for slot := range grams(word) {
		sum, n = sum+gramWeights()[slot], n+1
	}
	return sum/n > nameLike
}
