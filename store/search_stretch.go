package store

import "time"

const (
	firstWindow     = 10_000
	firstTextWindow = 2_000 // text is read from whole traces, which may be large
	lastWindow      = 1_000_000
	// In a sorted list, finding the end of each window takes a pass over every trace, so fewer pay off.
	lastSortedWindow = 200_000
	// A costly search stops, and its caller continues it, after this many traces or about this long.
	costlyRows = 110_000
	costlyTime = 150 * time.Millisecond
)

// windows sizes the stretches of a list that a search reads one after another. Each is ten times the one
// before, so that a common match costs the same however much is stored.
type windows struct {
	selective, costly bool
	began             time.Time
	first, last, size int
	count, rows       int // given out so far
}

func newWindows(f TraceFilter) *windows {
	w := &windows{selective: f.selective(), costly: f.costly(), began: time.Now(), first: firstWindow, last: lastWindow}
	if f.Text != "" {
		w.first = firstTextWindow
	}
	return w
}

func newSortedWindows(f TraceFilter) *windows {
	w := newWindows(f)
	w.selective, w.last = w.selective || f.UserID != "", lastSortedWindow
	return w
}

// next returns how many rows the next window holds, or 0 for all the rest.
func (w *windows) next() int {
	w.size = max(10*w.size, w.first)
	if w.costly && w.count > 0 {
		taken := time.Since(w.began)
		affordable := float64(w.rows) * float64(costlyTime-taken) / float64(taken)
		w.size = max(min(w.size, int(affordable), costlyRows-w.rows), w.first)
	}
	w.count, w.rows = w.count+1, w.rows+w.size
	if w.selective || w.size > w.last {
		return 0
	}
	return w.size
}

// spent reports whether a costly search has read its share for one call.
func (w *windows) spent() bool {
	return w.costly && w.count > 1 && (w.rows >= costlyRows || time.Since(w.began) >= costlyTime)
}
