package judgetest

import (
	"sync"
	"testing"
)

// Recorder is a Provider that keeps its requests.
type Recorder struct {
	*Provider

	mu       sync.Mutex
	requests []Request
}

// NewRecorder is New for a test that looks at what was sent.
func NewRecorder(t testing.TB, answer func(Request) Reply) *Recorder {
	r := &Recorder{}
	r.Provider = New(t, func(req Request) Reply {
		r.mu.Lock()
		r.requests = append(r.requests, req)
		r.mu.Unlock()
		return answer(req)
	})
	return r
}

// Sent returns the requests so far, in order of arrival.
func (r *Recorder) Sent() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}
