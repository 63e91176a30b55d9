package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/replay"
)

// MaxAnswer bounds what a candidate may answer, in bytes.
const MaxAnswer = 16 << 20

// These headers tell a candidate behind a URL where to send the spans of a request, and where its tools are.
const (
	EndpointHeader = "Tracegrade-Otlp-Endpoint"
	ToolsHeader    = "Tracegrade-Tools-Url"
	MCPHeader      = "Tracegrade-Mcp-Url"
)

// Request is one case put to a candidate.
type Request struct {
	Case datasets.Case
	// Attempt counts from 0 to Options.Repeat-1.
	Attempt int
	// Traceparent is the W3C context to run under, and OTLPEndpoint the base URL for its spans.
	Traceparent  string
	OTLPEndpoint string
	// Tools replays the case's tools. ToolsURL and MCPURL reach the same from another process.
	Tools            *replay.Tools
	ToolsURL, MCPURL string

	measured func(datasets.Measures) // for a candidate that knows what its run took
}

// Candidate is the application under test.
type Candidate struct {
	// Answer is called concurrently. Its error fails the case, unless it is ErrUnavailable or ErrNoAnswer.
	Answer func(context.Context, Request) (string, error)
	Spans  Spans
	Tools  Replays
}

// Replays says whether a candidate takes its tools from the gate.
type Replays int

// A program that may replay could also be calling tools of its own, which the gate does not see.
const (
	NeverReplays Replays = iota
	MayReplay
	AlwaysReplays
)

// Spans says when a candidate's spans come.
type Spans int

// A command has sent its spans when it ends. A server's exporter sends them in its own time.
const (
	SpansNever Spans = iota
	SpansBeforeAnswer
	SpansAfterAnswer
)

var (
	// ErrUnavailable means that the candidate could not be asked, which says nothing of its quality.
	ErrUnavailable = errors.New("the candidate is not available")
	// ErrNoAnswer means that the candidate has nothing for this case.
	ErrNoAnswer = errors.New("no output was given for this case")

	errTooLong = fmt.Errorf("the answer is over the limit of %d MiB", MaxAnswer>>20)
)

// Exec runs a shell command for each case, with the case as JSON on its standard input.
// Its standard output is the answer. No text of a case becomes part of the command.
func Exec(command string) Candidate {
	return Candidate{Spans: SpansBeforeAnswer, Tools: MayReplay, Answer: func(ctx context.Context, r Request) (string, error) {
		cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
		cmd.Stdin = bytes.NewReader(append(datasets.Encode(r.Case), '\n'))
		cmd.Env = append(os.Environ(), environment(r)...)
		var stdout answerBuffer
		var stderr tailBuffer
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		// A timeout ends the command's children too, and one that outlives it cannot hold the gate up.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		cmd.WaitDelay = 5 * time.Second

		const notExecutable, notFound = 126, 127
		err := cmd.Run()
		switch code := cmd.ProcessState.ExitCode(); {
		case stdout.full:
			return "", errTooLong
		case code == 0:
			return strings.TrimRight(string(stdout.data), "\r\n"), nil
		case cmd.ProcessState == nil, code == notExecutable, code == notFound:
			err = fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		return "", withDetail(err, stderr)
	}}
}

// environment overrides every setting by which a candidate's spans could go to production instead.
func environment(r Request) []string {
	env := []string{"TRACEPARENT=" + r.Traceparent, "TRACEGRADE_CASE_ID=" + strings.ReplaceAll(r.Case.ID, "\x00", "")}
	env = append(env, "TRACEGRADE_TOOLS_URL="+r.ToolsURL, "TRACEGRADE_MCP_URL="+r.MCPURL)
	for signal, path := range map[string]string{"": "", "TRACES_": "/v1/traces", "LOGS_": "/v1/logs"} {
		env = append(env,
			"OTEL_EXPORTER_OTLP_"+signal+"ENDPOINT="+r.OTLPEndpoint+path,
			"OTEL_EXPORTER_OTLP_"+signal+"PROTOCOL=http/protobuf")
	}
	return env
}

// answerBuffer refuses more than MaxAnswer.
type answerBuffer struct {
	data []byte
	full bool
}

func (b *answerBuffer) Write(p []byte) (int, error) {
	if b.full = b.full || len(b.data)+len(p) > MaxAnswer; b.full {
		return 0, errTooLong
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

const maxDetail = 2000

// tailBuffer keeps the end of what is written, where the cause of a crash is.
type tailBuffer []byte

func (b *tailBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	*b = (*b)[max(len(*b)-maxDetail, 0):]
	return len(p), nil
}

func withDetail(err error, detail []byte) error {
	if detail = bytes.TrimSpace(detail); len(detail) == 0 {
		return err
	}
	return fmt.Errorf("%w: %s", err, detail[:min(len(detail), maxDetail)])
}

// URL posts each case as JSON. The answer is the response's body or, if that is a JSON object with
// the key "output", that key's value.
func URL(address string, header http.Header) (Candidate, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return Candidate{}, errors.New("the candidate's URL must start with http:// or https:// and name a host")
	}
	// A redirect would turn the POST into a GET, and a login page into an answer.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return Candidate{Spans: SpansAfterAnswer, Tools: MayReplay, Answer: func(ctx context.Context, r Request) (string, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(datasets.Encode(r.Case)))
		if err != nil {
			return "", err
		}
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Traceparent", r.Traceparent)
		req.Header.Set(EndpointHeader, r.OTLPEndpoint)
		req.Header.Set(ToolsHeader, r.ToolsURL)
		req.Header.Set(MCPHeader, r.MCPURL)
		maps.Copy(req.Header, header)
		resp, err := client.Do(req)
		if err != nil {
			return "", fmt.Errorf("%w: %w", ErrUnavailable, errors.Unwrap(err)) // without the URL, which may hold a key
		}
		defer resp.Body.Close()
		return readAnswer(resp)
	}}, nil
}

func readAnswer(resp *http.Response) (string, error) {
	var body answerBuffer
	if _, err := io.Copy(&body, resp.Body); err != nil {
		return "", err
	}
	switch status := resp.StatusCode; {
	case status == http.StatusInternalServerError, status == http.StatusBadRequest, status == http.StatusUnprocessableEntity:
		return "", withDetail(errors.New(resp.Status), body.data)
	case status >= http.StatusMultipleChoices: // the request never got as far as the application
		return "", withDetail(fmt.Errorf("%w: %s", ErrUnavailable, resp.Status), body.data)
	}
	if kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")); kind == "application/json" && jsontext.Value(body.data).IsValid() {
		if whole := gjson.ParseBytes(body.data); whole.Type == gjson.String {
			return whole.Str, nil
		} else if output := whole.Get("output"); output.Exists() {
			return output.String(), nil
		}
	}
	return strings.TrimRight(string(body.data), "\r\n"), nil
}

// Outputs answers from a JSON Lines file of {"id": …, "output": …}. An output that is not a string
// stands for its JSON text. An id may have a line for each of repeat attempts.
func Outputs(path string, repeat int) (Candidate, error) {
	type line struct {
		ID     string         `json:"id"`
		Output jsontext.Value `json:"output"`
	}
	outputs := map[string][]string{}
	err := datasets.ReadRecords(path, func(_ []byte, l line) error {
		id := strings.TrimSpace(l.ID)
		switch {
		case id == "":
			return errors.New(`the line has no "id"`)
		case len(l.Output) == 0 || l.Output.Kind() == 'n':
			return fmt.Errorf(`%s has no "output"`, id)
		case len(outputs[id]) >= max(repeat, 1):
			return fmt.Errorf("%s has more outputs than the %d that --repeat allows", id, max(repeat, 1))
		}
		text := string(l.Output)
		if l.Output.Kind() == '"' {
			text = gjson.Parse(text).Str
		}
		outputs[id] = append(outputs[id], text)
		return nil
	})
	return Candidate{Answer: func(_ context.Context, r Request) (string, error) {
		given := outputs[r.Case.ID]
		if len(given) == 0 {
			return "", ErrNoAnswer
		}
		return given[r.Attempt%len(given)], nil
	}}, err
}
