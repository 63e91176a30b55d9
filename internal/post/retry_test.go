package post

import (
	"net/http"
	"testing"
	"time"
)

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"2": 2 * time.Second, "0.5": 500 * time.Millisecond, "1e30": time.Minute,
		"": 0, "-1": 0, "NaN": 0, "soon": 0,
		"Wed, 21 Oct 2015 07:28:00 GMT": 0,
		"Fri, 01 Jan 2100 00:00:00 GMT": time.Minute,
	} {
		if got := RetryAfter(http.Header{"Retry-After": {value}}, time.Minute); got != want {
			t.Errorf("%q gives %s, want %s", value, got, want)
		}
	}
	if got := RetryAfter(http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"20"}}, time.Minute); got != 20*time.Millisecond {
		t.Errorf("milliseconds give %s", got)
	}
}
