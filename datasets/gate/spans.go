package gate

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tracegrade/tracegrade/datasets/replay"
	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	// maxSpanBytes bounds what is kept of one attempt. Past it, the attempt has no trace.
	maxSpanBytes = 256 << 20
	// spanQuiet is how long after a server's root span its stragglers may come.
	spanQuiet = 250 * time.Millisecond
)

// Where an attempt's tools are, under its path.
const toolsPath, mcpPath = "/tools", "/mcp"

// endpoint receives spans and replays tools. Each attempt has a path of its own, so that its spans are
// found even if the candidate ignores the traceparent. At the root, they are found by trace id.
type endpoint struct {
	url    string
	server *http.Server

	mu      sync.Mutex
	inboxes map[string]*inbox // by trace id
}

func listen(address string) (*endpoint, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listen for the candidate's spans: %w", err)
	}
	e := &endpoint{url: "http://" + listener.Addr().String(), inboxes: map[string]*inbox{}}
	shared := receiver(e.inbox)
	grpc, root := shared.GRPCServer(), shared.Handler()
	e.server = &http.Server{ReadHeaderTimeout: time.Minute, Protocols: new(http.Protocols)}
	e.server.Protocols.SetHTTP1(true)
	e.server.Protocols.SetUnencryptedHTTP2(true)
	e.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch in := e.inbox(id); {
		case in != nil && path.Clean(r.URL.Path) == "/"+id+toolsPath:
			in.tools.ServeHTTP(w, r)
		case in != nil && path.Clean(r.URL.Path) == "/"+id+mcpPath:
			in.tools.MCP().ServeHTTP(w, r)
		case in != nil:
			http.StripPrefix("/"+id, in.receiver.Handler()).ServeHTTP(w, r)
		case strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"):
			grpc.ServeHTTP(w, r)
		default:
			root.ServeHTTP(w, r)
		}
	})
	go e.server.Serve(listener) //nolint:errcheck // it returns when the gate is closed
	return e, nil
}

// receiver puts each fragment into the inbox for its trace id, if there is one.
func receiver(inboxFor func(traceID string) *inbox) *ingest.Receiver {
	return ingest.New(ingest.Options{Write: func(_ context.Context, frags []trace.Fragment) error {
		for _, f := range frags {
			if in := inboxFor(f.TraceID); in != nil {
				in.add(f)
			}
		}
		return nil
	}})
}

func (e *endpoint) inbox(traceID string) *inbox {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.inboxes[traceID]
}

// open starts to collect the spans of one attempt, until done is called.
func (e *endpoint) open(tools *replay.Tools) (in *inbox, done func()) {
	in = &inbox{traceID: randomID(16), parentID: randomID(8), tools: tools, arrived: make(chan struct{}, 1)}
	in.receiver = receiver(func(string) *inbox { return in })
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inboxes[in.traceID] = in
	return in, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.inboxes, in.traceID)
	}
}

func randomID(bytes int) string {
	id := make([]byte, bytes)
	rand.Read(id)
	return hex.EncodeToString(id)
}

// inbox holds one attempt's spans as one trace, whatever trace ids they came with.
type inbox struct {
	traceID, parentID string
	receiver          *ingest.Receiver
	tools             *replay.Tools
	arrived           chan struct{}

	mu        sync.Mutex
	fragments []trace.Fragment
	size      int
	rooted    bool
	lost      bool
}

func (in *inbox) traceparent() string { return "00-" + in.traceID + "-" + in.parentID + "-01" }

func (in *inbox) add(f trace.Fragment) {
	raw, _ := otlp.Decode([]trace.Fragment{f})
	in.mu.Lock()
	defer in.mu.Unlock()
	in.size += len(f.Payload)
	if in.lost = in.size > maxSpanBytes; in.lost {
		return
	}
	in.fragments = append(in.fragments, f)
	in.rooted = in.rooted || slices.ContainsFunc(raw.Spans, in.isRoot)
	select {
	case in.arrived <- struct{}{}:
	default:
	}
}

// isRoot also accepts a child of the gate's own span, which is never sent.
func (in *inbox) isRoot(span trace.RawSpan) bool {
	return span.ParentID == "" || span.ParentID == in.parentID
}

// adopt makes the spans one trace of their own.
func (in *inbox) adopt(raw *trace.Raw) {
	raw.TraceID = in.traceID
	for i, span := range raw.Spans {
		if in.isRoot(span) {
			raw.Spans[i].ParentID = ""
		}
	}
}

// whole returns the fragments if they make a whole run. Half a run could pass where the whole would fail.
func (in *inbox) whole() ([]trace.Fragment, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.fragments), in.rooted && !in.lost
}

// wait returns once the root has come and nothing has followed it for a moment, or after limit.
func (in *inbox) wait(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var quiet <-chan time.Time
	for {
		select {
		case <-in.arrived:
			if _, ok := in.whole(); ok {
				quiet = time.After(spanQuiet)
			}
		case <-quiet:
			return
		case <-ctx.Done():
			return
		}
	}
}
