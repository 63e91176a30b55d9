package alerts

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/post"
	"github.com/tracegrade/tracegrade/trace"
)

// notice is the body of a JSON webhook. Its text is made of numbers and of names from the config, so
// there is nothing to redact.
type notice struct {
	ID      string      `json:"id"`
	Status  string      `json:"status"`
	Alert   string      `json:"alert"`
	Metric  string      `json:"metric"`
	Scorer  string      `json:"scorer,omitempty"`
	Scope   trace.Scope `json:"scope,omitzero"`
	Above   float64     `json:"above"`
	Window  string      `json:"window"`
	FiredAt time.Time   `json:"fired_at"`
	Time    time.Time   `json:"time"`
	Text    string      `json:"text"`
	Reading
}

// newNotice takes a nil reading for a rate of which nothing is known.
func newNotice(a config.Alert, status, text string, r *Reading, firedAt, now time.Time) notice {
	return notice{
		ID: fmt.Sprintf("%s-%d-%s", a.Name, firedAt.UnixMilli(), status), Status: status,
		Alert: a.Name, Metric: a.Metric, Scorer: a.Scorer, Scope: a.Scope(), Above: a.Above, Window: a.Window.String(),
		FiredAt: firedAt, Time: now, Reading: *cmp.Or(r, &Reading{High: 1}),
		Text: fmt.Sprintf("[%s] %s: %s", strings.ToUpper(status), a.Name, text),
	}
}

func summary(a config.Alert, r *Reading) string {
	switch {
	case a.Metric == config.MetricDigest:
		return fmt.Sprintf("A digest of the last %s%s, on the schedule %s.", a.Window, inScope(a), a.Schedule)
	case a.OfProblems():
		return fmt.Sprintf("Tells of each %s%s.", strings.ReplaceAll(a.Metric, "_", " "), inScope(a))
	case r == nil:
		return fmt.Sprintf("Fewer than %d traces to go by in the last %s.", a.MinTraces, a.Window)
	}
	subject := map[string]string{
		config.MetricFailRate:        "The failure rate of " + a.Scorer,
		config.MetricToolFailureRate: "The failure rate of tool calls",
		config.MetricCostPerRun:      "The mean cost of a run",
		config.MetricCostPerRunP95:   "The P95 cost of a run",
	}[a.Metric]
	value, threshold := format.USD(r.Value), format.USD(a.Above)
	if a.IsRate() {
		value = fmt.Sprintf("%s (95%% interval %s to %s)", percent(r.Value), percent(r.Low), percent(r.High))
		threshold = percent(a.Above)
	}
	return fmt.Sprintf("%s is %s over %d traces in the last %s. The threshold is %s.", subject+inScope(a), value, r.Traces, a.Window, threshold)
}

func percent(share float64) string { return strings.Replace(format.Percent(share), ".0%", "%", 1) }

// slackMessage turns markup off, or the underscores in names would set them in italics.
type slackMessage struct {
	Text   string `json:"text"`
	Markup bool   `json:"mrkdwn"`
}

// slackText escapes what Slack would read as a mention or a link even with markup off.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// send delivers a notice: its text to Slack, and otherwise the message.
// An alert with no address is only shown in the console.
func send(ctx context.Context, a config.Alert, id, text string, message any) error {
	address := a.URL
	if a.URLEnv != "" {
		if address = strings.TrimSpace(os.Getenv(a.URLEnv)); address == "" {
			return fmt.Errorf("%s is not set", a.URLEnv)
		}
	}
	if address == "" {
		return nil
	}
	to, err := post.Parse(address)
	if err != nil {
		return fmt.Errorf("%s %w", a.URLEnv, err)
	}
	if a.Format == config.FormatSlack || a.Format == "" && to.Hostname() == "hooks.slack.com" {
		message = slackMessage{Text: slackText.Replace(text)}
	}
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = post.Send(ctx, to, http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {id}}, body)
	return err
}
