package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tracegrade/tracegrade/store/engine"
)

// lab is a scratch folder with the programs under test in it.
type lab struct{ dir string }

// build compiles a program into the lab. The working directory must be this module's.
func (l lab) build(ctx context.Context, name string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-o", l.path(name), "./"+name)
	if name == "tracegrade" { // from its own module, with the versions that it ships with
		cmd = exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", l.path(name), "./cmd/tracegrade")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s (run this from the bench folder): %w\n%s", name, err, output)
	}
	return nil
}

func (l lab) path(name string) string { return filepath.Join(l.dir, name) }

// database is a running engine.
type database struct {
	dsn  string
	conn driver.Conn
}

func openDatabase(dataDir string) (database, error) {
	dsn, ok := engine.Running(filepath.Join(dataDir, "clickhouse"))
	if !ok {
		return database{}, errors.New("no engine runs in " + dataDir)
	}
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		return database{}, err
	}
	options.Auth.Database = ""
	conn, err := clickhouse.Open(options)
	return database{dsn, conn}, err
}

func (d database) count(ctx context.Context, query string) (n uint64, err error) {
	err = d.conn.QueryRow(ctx, query).Scan(&n)
	return n, err
}

// server is `tracegrade serve` or `tracegrade engine run`.
type server struct {
	*process
	database
	url, grpc string
}

func (s *server) stop() {
	s.conn.Close()
	s.process.stop()
}

type serveOptions struct {
	dataDir, config, roles string
	env                    []string
}

func (l lab) serve(ctx context.Context, opts serveOptions) (*server, error) {
	listen, listenErr := freeAddress()
	grpc, grpcErr := freeAddress()
	config := opts.dataDir + ".yaml"
	if err := errors.Join(listenErr, grpcErr, os.WriteFile(config, []byte(opts.config), 0o600)); err != nil {
		return nil, err
	}
	args := []string{"serve", "--config", config, "--data-dir", opts.dataDir, "--listen", listen, "--grpc-listen", grpc}
	if opts.roles != "" {
		args = append(args, "--roles", opts.roles)
	}
	p, err := startProcess(l.dir, opts.env, l.path("tracegrade"), args...)
	if err != nil {
		return nil, err
	}
	s := &server{process: p, url: "http://" + listen, grpc: grpc}
	if err := p.await(ctx, func() bool { _, err := get(ctx, s.url+"/readyz"); return err == nil }); err != nil {
		return nil, err
	}
	if s.database, err = openDatabase(opts.dataDir); err != nil {
		p.stop()
		return nil, err
	}
	return s, nil
}

// engine runs the embedded ClickHouse alone, with more memory than the service gives it.
func (l lab) engine(ctx context.Context, dataDir string) (*server, error) {
	p, err := startProcess(l.dir, nil, l.path("tracegrade"), "engine", "run", "--data-dir", dataDir, "--port", "0", "--memory-mb", "6000")
	if err != nil {
		return nil, err
	}
	s := &server{process: p}
	return s, p.await(ctx, func() bool {
		if s.database, err = openDatabase(dataDir); err != nil {
			return false
		}
		if err = s.conn.Ping(ctx); err != nil {
			s.conn.Close()
		}
		return err == nil
	})
}

// The exporter has no queue, so that a request is acknowledged after its insert, as tracegrade's are.
// It does not sync to disk, which tracegrade does.
const collectorConfig = `
receivers:
  otlp: {protocols: {http: {endpoint: %q, max_request_body_size: 67108864}}}
exporters:
  clickhouse:
    endpoint: %q
    username: %q
    password: %q
    database: otel
    json: %s
    async_insert: false
    timeout: 60s
    sending_queue: {enabled: false}
service:
  telemetry: {metrics: {level: none}}
  pipelines:
    traces: {receivers: [otlp], exporters: [clickhouse]}
    logs: {receivers: [otlp], exporters: [clickhouse]}
`

// collector starts a Collector that writes to the database "otel", and returns its OTLP/HTTP address.
func (l lab) collector(ctx context.Context, into database, jsonColumns bool) (*process, string, error) {
	listen, listenErr := freeAddress()
	dsn, dsnErr := url.Parse(into.dsn)
	if err := errors.Join(listenErr, dsnErr); err != nil {
		return nil, "", err
	}
	password, _ := dsn.User.Password()
	config := fmt.Sprintf(collectorConfig, listen, "tcp://"+dsn.Host, dsn.User.Username(), password, strconv.FormatBool(jsonColumns))
	if err := os.WriteFile(l.path("otelcol.yaml"), []byte(config), 0o600); err != nil {
		return nil, "", err
	}
	p, err := startProcess(l.dir, nil, l.path("otelcol"), "--config", "file:"+l.path("otelcol.yaml"))
	if err != nil {
		return nil, "", err
	}
	return p, "http://" + listen, p.await(ctx, func() bool {
		conn, err := net.Dial("tcp", listen)
		return err == nil && conn.Close() == nil
	})
}

func get(ctx context.Context, address string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %.300s", address, resp.Status, body)
	}
	return body, err
}
