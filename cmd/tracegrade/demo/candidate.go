package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tracegrade/tracegrade/trace"
)

const scope = "tracegrade/demo"

// provider returns the OpenTelemetry SDK as this release of the agent sets it up.
func (a Agent) provider(options ...sdktrace.TracerProviderOption) *sdktrace.TracerProvider {
	return sdktrace.NewTracerProvider(append(options,
		sdktrace.WithSampler(sdktrace.AlwaysSample()),
		sdktrace.WithResource(resource.NewSchemaless(
			attribute.String("service.name", "travel-desk"),
			attribute.String("service.version", a.Version()),
			attribute.String("deployment.environment.name", "demo"),
		)))...)
}

// Candidate is the agent as the gate runs it. It reads a case, or a request as plain text, and
// writes the answer. Its spans go under TRACEPARENT to OTEL_EXPORTER_OTLP_ENDPOINT, if that is set.
func (a Agent) Candidate(ctx context.Context, in io.Reader, out io.Writer) error {
	req, err := readRequest(in)
	if err != nil {
		return err
	}
	var options []sdktrace.TracerProviderOption
	if cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")) != "" {
		exporter, err := otlptracehttp.New(ctx)
		if err != nil {
			return fmt.Errorf("set up the exporter: %w", err)
		}
		options = append(options, sdktrace.WithBatcher(exporter))
	}
	provider := a.provider(options...)
	parent := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": os.Getenv("TRACEPARENT")})
	reply := a.Answer(parent, provider.Tracer(scope), req)
	if err := errors.Join(provider.ForceFlush(ctx), provider.Shutdown(ctx)); err != nil {
		return fmt.Errorf("send the spans: %w", err)
	}
	if reply.Text == "" {
		return errors.New("the agent's model timed out")
	}
	_, err = fmt.Fprintln(out, reply.Text)
	return err
}

func readRequest(in io.Reader) (Request, error) {
	data, err := io.ReadAll(in)
	if err != nil {
		return Request{}, fmt.Errorf("read the request: %w", err)
	}
	req := Request{Text: strings.TrimSpace(string(data)), At: time.Now()}
	if strings.HasPrefix(req.Text, "{") {
		var c struct {
			Input    string          `json:"input"`
			Messages []trace.Message `json:"messages"`
		}
		if err := json.Unmarshal(data, &c); err != nil {
			return req, fmt.Errorf("read the case: %w", err)
		}
		req.Text, req.History = c.Input, c.Messages
		if n := len(c.Messages); n > 0 && c.Messages[n-1].Role == trace.RoleUser {
			req.Text, req.History = c.Messages[n-1].Content, c.Messages[:n-1]
		}
	}
	if req.Text == "" {
		return req, errors.New("no request on standard input: give a case as JSON, or a line of text")
	}
	return req, nil
}
