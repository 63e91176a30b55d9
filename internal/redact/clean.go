package redact

import (
	"hash/maphash"
	"sync/atomic"
)

// cleanTexts remembers, by hash, texts in which a scan found nothing. Keys, system prompts and tools'
// schemas repeat from trace to trace. A new hash takes the place of an old one, so the size is fixed.
type cleanTexts struct {
	seed   maphash.Seed
	hashes [1 << 14]atomic.Uint64
}

// scanID is all that a scan's result depends on, besides the Redactor's patterns.
type scanID struct {
	key, text string
	people    bool
}

// slot returns where the scan's hash is kept if it found nothing.
func (c *cleanTexts) slot(id scanID) (place *atomic.Uint64, hash uint64) {
	hash = maphash.Comparable(c.seed, id)
	return &c.hashes[hash%uint64(len(c.hashes))], hash
}
