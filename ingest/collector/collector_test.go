package collector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const mapType = "Map(LowCardinality(String), String)"

// fixture is a Collector's database and a Poller that reads it with read-only rights.
// The real exporter writes the tables in the tests of the bench module.
type fixture struct {
	*testing.T
	writer driver.Conn
	own    *store.Store
	opts   Options
	attrs  string // the type of the attribute columns

	tables []*table
	stored []trace.Fragment
	outage error
}

func newFixture(t *testing.T, attrs string) *fixture {
	dsn := storetest.DSN(t)
	must(store.Open(t.Context(), dsn)).Close()
	f := &fixture{T: t, attrs: attrs, own: storetest.New(t), writer: must(clickhouse.Open(must(clickhouse.ParseDSN(dsn))))}
	t.Cleanup(func() { f.writer.Close() })
	readOnly := must(url.Parse(dsn))
	readOnly.RawQuery += "&readonly=1"
	f.opts = Options{DSN: readOnly.String()}
	f.restart()
	return f
}

func (f *fixture) restart() {
	p := must(New(f.opts, f.own, func(_ context.Context, frags []trace.Fragment) error {
		if f.outage == nil {
			f.stored = append(f.stored, frags...)
		}
		return f.outage
	}, slog.Default()))
	f.Cleanup(func() { p.Close() })
	f.tables = p.tables()
}

func (f *fixture) exec(query string) {
	f.Helper()
	if err := f.writer.Exec(f.Context(), query); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) create() {
	f.exec(strings.ReplaceAll(`CREATE TABLE otel_traces (Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String,
		SpanName LowCardinality(String), ServiceName LowCardinality(String), ResourceAttributes ATTRS, ScopeName String, SpanAttributes ATTRS,
		Duration UInt64, StatusCode LowCardinality(String), StatusMessage String,
		Events Nested(Timestamp DateTime64(9), Name LowCardinality(String), Attributes ATTRS))
		ENGINE = MergeTree PARTITION BY toDate(Timestamp) ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))`, "ATTRS", f.attrs))
}

// span inserts a span whose id is its name, in hex. A root is named "root".
func (f *fixture) span(traceID int, name string, age time.Duration, genAI bool) {
	f.Helper()
	key, parent := "http.route", fmt.Sprintf("%016x", "root")
	if genAI {
		key = "gen_ai.operation.name"
	}
	if name == "root" {
		parent = ""
	}
	f.exec(fmt.Sprintf(`INSERT INTO otel_traces FORMAT JSONEachRow {"Timestamp":%q,"TraceId":"%032x","SpanId":"%016x","ParentSpanId":%q,"SpanName":%q,"SpanAttributes":{%q:"chat"}}`,
		fmt.Sprint(time.Now().Add(-age).Unix(), ".0"), traceID, name, parent, name, key))
}

// expect polls, and compares what was stored since the last call with entries such as "1:root".
func (f *fixture) expect(want ...string) {
	f.Helper()
	if err := poll(f.Context(), f.tables); err != nil {
		f.Fatal(err)
	}
	var got []string
	for _, frag := range f.stored {
		raw := must(otlp.Decode([]trace.Fragment{frag}))
		for _, s := range raw.Spans {
			got = append(got, strings.TrimLeft(raw.TraceID, "0")+":"+s.Name)
		}
		for _, r := range raw.Records {
			got = append(got, strings.TrimLeft(raw.TraceID, "0")+":"+r.Body)
		}
	}
	f.stored = nil
	if slices.Sort(got); !slices.Equal(got, want) {
		f.Errorf("stored %q, want %q", got, want)
	}
}

func eachVariant(t *testing.T, test func(*fixture)) {
	for name, attrs := range map[string]string{"Map": mapType, "JSON": "JSON"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, attrs)
			f.create()
			test(f)
		})
	}
}

func TestEveryRowOfAGenAITraceIsCopiedOnce(t *testing.T) {
	const day = 24 * time.Hour
	eachVariant(t, func(f *fixture) {
		f.span(1, "root", 3*day, true)
		f.span(2, "root", time.Hour, true)
		f.expect("2:root") // the other is older than Since
		f.expect()

		f.span(3, "query", 20*time.Minute, false)
		f.span(4, "root", 0, false)
		f.expect()
		f.span(3, "chat", 0, true)
		f.expect("3:chat", "3:query")
		f.span(3, "chat2", 0, true)
		f.span(3, "root", 5*time.Hour, false) // a long run ends
		f.expect("3:chat2", "3:root")

		f.span(5, "root", -time.Hour, true)
		f.span(6, "root", 3*day+10*time.Minute, true)
		f.span(7, "root", 400*day, true)
		f.expect("5:root", "6:root", "7:root")

		f.exec(`ALTER TABLE otel_traces DELETE WHERE Timestamp < now() - INTERVAL 2 DAY SETTINGS mutations_sync = 1`)
		f.expect()
		f.span(8, "root", 400*day, true)
		f.expect("8:root")
	})
}

func TestAServersSpanHasItsParentElsewhere(t *testing.T) {
	f := newFixture(t, mapType)
	f.create()
	f.exec(`ALTER TABLE otel_traces ADD COLUMN SpanKind LowCardinality(String) DEFAULT if(SpanName = 'handler', 'Server', 'Client')`)
	f.span(1, "handler", 0, true)
	f.span(1, "chat", 0, true)
	if err := poll(t.Context(), f.tables); err != nil {
		t.Fatal(err)
	}
	got := map[string]trace.Place{}
	for _, s := range must(otlp.Decode(f.stored)).Spans {
		got[s.Name] = s.Parent
	}
	if diff := cmp.Diff(map[string]trace.Place{"handler": trace.PlaceRemote, "chat": trace.PlaceUnknown}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestARestartResumes(t *testing.T) {
	f := newFixture(t, mapType)
	if err := poll(t.Context(), f.tables); !errors.Is(err, store.ErrNoTable) {
		t.Errorf("with no table: %v", err)
	}
	f.create()
	f.span(1, "root", 72*time.Hour, true) // new, however old it says it is
	f.span(2, "chat", 10*time.Minute, true)
	f.expect("1:root", "2:chat")

	f.restart()
	f.expect()
	f.span(2, "root", 3*time.Hour, false)
	f.span(3, "root", 0, true)
	f.outage = errors.New("down")
	if err := poll(t.Context(), f.tables); !errors.Is(err, f.outage) {
		t.Errorf("in an outage: %v", err)
	}
	f.outage = nil
	f.restart()
	f.expect("2:root", "3:root")
}

func TestFieldsOfASpan(t *testing.T) {
	eachVariant(t, func(f *fixture) {
		list := `["a/b","杭州"]`
		if f.attrs == mapType {
			list = fmt.Sprintf("%q", list)
		}
		f.exec(`INSERT INTO otel_traces FORMAT JSONEachRow {"Timestamp":"4000000000.000000001","TraceId":"0AF7651916CD43DD8448EB211C80319C",
			"SpanId":"00000000000000AB","SpanName":"chat","ScopeName":"lib","Duration":5,"StatusCode":"STATUS_CODE_ERROR","StatusMessage":"no",
			"ResourceAttributes":{"service.name":"shop"},"SpanAttributes":{"ai.prompt":"{\"a\": \"<b>\"}","ai.prompt.tools":` + list + `,"ai.usage.tokens":7},
			"Events.Timestamp":["4000000000.0"],"Events.Name":["exception"],"Events.Attributes":[{"exception.type":"E"}]}
			{"Timestamp":"4000000000.0","TraceId":"not an id","SpanAttributes":{"ai.prompt":"x"}}`)
		if err := poll(f.Context(), f.tables); err != nil {
			f.Fatal(err)
		}
		want := trace.Raw{TraceID: "0af7651916cd43dd8448eb211c80319c", Spans: []trace.RawSpan{{
			SpanID: "00000000000000ab", Name: "chat", Scope: "lib", Start: time.Unix(4e9, 1), End: time.Unix(4e9, 6), Failed: true, StatusMessage: "no",
			Resource: trace.Attrs{{Key: "service.name", Value: "shop"}},
			Attrs:    trace.Attrs{{Key: "ai.prompt", Value: `{"a": "<b>"}`}, {Key: "ai.prompt.tools", Value: `["a/b","杭州"]`}, {Key: "ai.usage.tokens", Value: "7"}},
			Events:   []trace.Record{{SpanID: "00000000000000ab", Time: time.Unix(4e9, 0), Name: "exception", Attrs: trace.Attrs{{Key: "exception.type", Value: "E"}}}},
		}}}
		if diff := cmp.Diff(want, must(otlp.Decode(f.stored))); diff != "" {
			f.Error(diff)
		}
	})
}

func TestOnlyGenAIRecordsAreCopied(t *testing.T) {
	eachVariant(t, func(f *fixture) {
		f.exec(`CREATE TABLE otel_logs (Timestamp DateTime64(9) DEFAULT now(), TraceId String, SpanId String, Body String, LogAttributes ` + f.attrs + `)
			ENGINE = MergeTree PARTITION BY toDate(Timestamp) ORDER BY Timestamp`)
		insert := func(body, attrs string) {
			f.exec(fmt.Sprintf(`INSERT INTO otel_logs FORMAT JSONEachRow {"TraceId":"%032x","Body":%q,"LogAttributes":{%s}}`, 1, body, attrs))
		}
		insert("by name", `"event.name":"gen_ai.choice"`)
		insert("by key", `"gen_ai.system":"openai"`)
		insert("ordinary", `"code.line":"7"`)
		f.expect("1:by key", "1:by name")

		f.exec(`ALTER TABLE otel_logs ADD COLUMN EventName String DEFAULT if(Body = 'by column', 'gen_ai.choice', '')`)
		insert("by column", ``)
		f.expect("1:by column")
	})
}

func TestAPollDoesNotReadHistory(t *testing.T) {
	f := newFixture(t, mapType)
	f.create()
	// History runs up to three hours ago, so most of the time today's partition holds some.
	f.exec(`INSERT INTO otel_traces (Timestamp, TraceId, SpanName, SpanAttributes)
		SELECT now() - 3 * 3600 - number, lower(hex(MD5(toString(number)))), 'GET', map('http.route', '/') FROM numbers(200000)`)
	f.expect()

	var read uint64
	ctx := clickhouse.Context(t.Context(), clickhouse.WithProgress(func(p *clickhouse.Progress) { read += p.Rows }))
	if err := poll(ctx, f.tables); err != nil || read == 0 || read > 100 {
		t.Errorf("an idle poll read %d rows: %v", read, err)
	}
	f.span(1, "root", 0, true)
	if err := poll(ctx, f.tables); err != nil || read > 200 {
		t.Errorf("a poll read %d rows: %v", read, err)
	}
	f.expect("1:root")
}

func TestRunOnTheStoresOwnServer(t *testing.T) {
	f := newFixture(t, mapType)
	f.create()
	f.span(1, "root", 0, true)
	ctx, stop := context.WithCancel(t.Context())
	database := strings.TrimPrefix(must(url.Parse(f.opts.DSN)).Path, "/")
	p := must(New(Options{Database: database}, f.own, func(context.Context, []trace.Fragment) error { stop(); return nil }, slog.Default()))
	defer p.Close()
	p.Run(ctx)
	if got := p.Status(); got.Copied != 1 {
		t.Errorf("status %+v", got)
	}
}
