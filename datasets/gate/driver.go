package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/datasets"
)

// DriverProtocol rises when a driver written for the one before would no longer work.
const DriverProtocol = 1

// Driver lets a test runner in another language both choose the cases and answer them, by lines of JSON.
// It is sent a hello, and then sends commands. For "check" it gets a question for each attempt, replies
// to each, and gets an outcome. For "report" it hands back the results of all its workers, and gets their summary.
type Driver struct {
	in  *jsontext.Decoder
	out io.Writer
}

type hello struct {
	Protocol int      `json:"protocol"`
	Cases    []string `json:"cases"`
}

type command struct {
	Check  string   `json:"check"` // a case's id
	Report []Result `json:"report"`
}

type question struct {
	Case         datasets.Case          `json:"case"`
	Messages     []datasets.ChatMessage `json:"messages"`
	Tools        []datasets.ChatTool    `json:"tools"`
	Seconds      float64                `json:"seconds"` // the time to answer in
	ToolsURL     string                 `json:"tools_url"`
	MCPURL       string                 `json:"mcp_url"`
	OTLPEndpoint string                 `json:"otlp_endpoint"`
	Traceparent  string                 `json:"traceparent"`
}

type reply struct {
	Answer string `json:"answer"`
	Error  string `json:"error"`
}

type outcome struct {
	Result Result `json:"result"`
	Text   string `json:"text"`
}

// NewDriver returns a Driver that reads from the runner and writes to it.
func NewDriver(in io.Reader, out io.Writer) *Driver {
	return &Driver{in: jsontext.NewDecoder(in, jsontext.AllowInvalidUTF8(true)), out: out}
}

func (d *Driver) send(v any) error {
	_, err := d.out.Write(append(datasets.Encode(v), '\n'))
	return err
}

// Candidate is the runner's agent. The runner stops it when its time is up, and takes one attempt at a time.
func (d *Driver) Candidate() Candidate {
	return Candidate{Spans: SpansBeforeAnswer, Tools: AlwaysReplays, Answer: func(ctx context.Context, r Request) (string, error) {
		deadline, _ := ctx.Deadline()
		var got reply
		err := d.send(question{
			r.Case, datasets.Chat(r.Case.ValidConversation()), datasets.ChatTools(r.Tools.Offered), time.Until(deadline).Seconds(),
			r.ToolsURL, r.MCPURL, r.OTLPEndpoint, r.Traceparent,
		})
		if err == nil {
			err = json.UnmarshalDecode(d.in, &got)
		}
		switch {
		case err != nil:
			return "", fmt.Errorf("%w: %w", ErrUnavailable, err)
		case got.Error != "":
			return "", errors.New(got.Error)
		case len(got.Answer) > MaxAnswer:
			return "", errTooLong
		}
		return got.Answer, nil
	}}
}

// Serve obeys the runner until it closes its end or asks for the report, which is returned if it did.
func (d *Driver) Serve(ctx context.Context, g *Gate, cases []datasets.Case) (*Report, error) {
	byID, greeting := casesByID(cases), hello{Protocol: DriverProtocol}
	for _, c := range cases {
		greeting.Cases = append(greeting.Cases, c.ID)
	}
	for err := d.send(greeting); ; {
		var next command
		if err == nil {
			err = json.UnmarshalDecode(d.in, &next)
		}
		c, known := byID[next.Check]
		switch {
		case errors.Is(err, io.EOF):
			return nil, nil
		case err != nil:
			return nil, fmt.Errorf("talk to the test runner: %w", err)
		case next.Report != nil:
			return g.Report(ctx, cases, next.Report), nil
		case !known:
			return nil, fmt.Errorf("there is no case %q", next.Check)
		}
		r := g.Check(ctx, c)
		err = d.send(outcome{r, r.Describe()})
	}
}
