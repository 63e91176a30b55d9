package ingest

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/trace"
)

const maxComment = 16 << 10

var (
	fullSpanID   = regexp.MustCompile(`^[0-9a-f]{16}$`)
	feedbackName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)
)

// NewFeedback is a user's reaction to a run.
type NewFeedback struct {
	TraceID string   `json:"trace_id"`
	Name    string   `json:"name" doc:"thumbs, rating, abort, or a name of your own."`
	Value   *float64 `json:"value,omitzero" doc:"For thumbs, 1 is up and 0 is down. For abort it may be left out."`
	Min     float64  `json:"min,omitzero" doc:"The worst value of the scale. The default is 0."`
	Max     *float64 `json:"max,omitzero" doc:"The best value of the scale. The default is 1."`
	Comment string   `json:"comment,omitzero" doc:"At most 16 KiB."`
	SpanID  string   `json:"span_id,omitzero"`
	// Time makes a call safe to repeat: the same feedback with the same time counts once.
	Time time.Time `json:"time,omitzero" doc:"When the user reacted. The default is now."`
}

// AddFeedback stores feedback durably and returns it as the trace will hold it. It travels the way spans do,
// so it may come before its trace or long after, and the privacy settings apply to it.
func (r *Receiver) AddFeedback(ctx context.Context, req NewFeedback) (trace.Feedback, error) {
	traceID, spanID := trace.CanonicalID(req.TraceID), trace.CanonicalID(req.SpanID)
	switch {
	case !trace.IsID(traceID) || strings.Trim(traceID, "0") == "":
		return trace.Feedback{}, request.Invalidf("trace_id must be 32 hex digits, not all zero")
	case spanID != "" && !fullSpanID.MatchString(spanID):
		return trace.Feedback{}, request.Invalidf("span_id must be 16 hex digits")
	case !feedbackName.MatchString(req.Name):
		return trace.Feedback{}, request.Invalidf("name must be thumbs, rating, abort, or a name of your own in lower-case letters, digits and _")
	case len(req.Comment) > maxComment:
		return trace.Feedback{}, request.Invalidf("comment is over the limit of %d KiB", maxComment>>10)
	case !req.Time.IsZero() && (req.Time.Year() < 2000 || req.Time.After(time.Now().Add(24*time.Hour))):
		return trace.Feedback{}, request.Invalidf("time must be from the year 2000 up to now")
	}
	value, err := req.scaled()
	if err != nil {
		return trace.Feedback{}, err
	}
	if req.Time.IsZero() {
		req.Time = time.Now()
	}
	feedback := trace.Feedback{Name: req.Name, Value: &value, Comment: req.Comment, Source: "user", SpanID: spanID, Time: req.Time.UTC()}
	frags, err := r.withoutDeleted(ctx, []trace.Fragment{otlp.FeedbackFragment(traceID, feedback)}, &otlp.Rejected{})
	if err == nil && len(frags) == 0 {
		return trace.Feedback{}, request.NotFoundf("trace %s was deleted", traceID)
	}
	if err == nil {
		err = r.Add(ctx, frags)
	}
	if err != nil {
		return trace.Feedback{}, fmt.Errorf("store feedback: %w", err)
	}
	return feedback, nil
}

// scaled returns the value from 0 to 1.
func (req NewFeedback) scaled() (float64, error) {
	best := 1.0
	if req.Max != nil {
		best = *req.Max
	}
	switch {
	case req.Value == nil && req.Name == trace.FeedbackAbort:
		return 1, nil
	case req.Value == nil:
		return 0, request.Invalidf("value is missing")
	case best <= req.Min || best > 1e9 || req.Min < -1e9:
		return 0, request.Invalidf("min must be below max, and both within a billion of zero")
	case *req.Value < req.Min || *req.Value > best:
		return 0, request.Invalidf(`value %g is not from %g to %g: give its scale, as in "min": 1, "max": 5`, *req.Value, req.Min, best)
	}
	value := (*req.Value - req.Min) / (best - req.Min)
	if (req.Name == trace.FeedbackThumbs || req.Name == trace.FeedbackAbort) && value != 0 && value != 1 {
		return 0, request.Invalidf("%s is either %g or %g", req.Name, req.Min, best)
	}
	return value, nil
}
