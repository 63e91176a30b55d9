package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/server/api"
	"github.com/tracegrade/tracegrade/server/console"
	"github.com/tracegrade/tracegrade/store"
)

const (
	// requestDrain is how long requests in hand may take once the service is stopping.
	requestDrain = 5 * time.Second
	readyTimeout = 3 * time.Second
)

type listeners struct {
	http, grpc net.Listener // grpc is nil when off
	tls        *tls.Config
}

// listen takes the addresses before the engines start, so that a taken one is reported at once.
func (s *Service) listen() (l listeners, err error) {
	scheme := "http"
	if s.settings.TLSCertFile != "" {
		certificate, err := tls.LoadX509KeyPair(s.settings.TLSCertFile, s.settings.TLSKeyFile)
		if err != nil {
			return l, fmt.Errorf("load the TLS certificate: %w", err)
		}
		scheme, l.tls = "https", &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	open := func(address, flag string) (net.Listener, error) {
		if err := s.guard.CheckListen(address); err != nil {
			return nil, err
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
		}
		s.onClose(func() { listener.Close() })
		return listener, nil
	}
	if l.http, err = open(s.settings.Listen, "--listen"); err != nil {
		return l, err
	}
	s.URL = scheme + "://" + l.http.Addr().String()
	if s.settings.has(RoleIngest) && s.settings.GRPCListen != "" {
		if l.grpc, err = open(s.settings.GRPCListen, `--grpc-listen, or turn gRPC off with --grpc-listen ""`); err != nil {
			return l, err
		}
		s.GRPCAddress = l.grpc.Addr().String()
	}
	return l, nil
}

func (s *Service) serve(l listeners) {
	server := &http.Server{
		Handler:           s.routes(),
		TLSConfig:         l.tls,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	jobs := []func(context.Context){func(ctx context.Context) {
		run := func() error { return server.Serve(l.http) }
		if l.tls != nil {
			run = func() error { return server.ServeTLS(l.http, "", "") }
		}
		s.serveUntil(ctx, run, func() { _ = server.Shutdown(context.Background()) }, func() { server.Close() })
	}}
	if l.grpc != nil {
		options := []grpc.ServerOption{s.guard.RequireGRPC(access.Ingest)}
		if l.tls != nil {
			options = append(options, grpc.Creds(credentials.NewTLS(l.tls)))
		}
		server := s.receiver.GRPCServer(options...)
		jobs = append(jobs, func(ctx context.Context) {
			s.serveUntil(ctx, func() error { return server.Serve(l.grpc) }, server.GracefulStop, server.Stop)
		})
	}
	s.background(jobs...)
}

// serveUntil runs a server until ctx ends, drains it, and cuts off what outlasts requestDrain.
func (s *Service) serveUntil(ctx context.Context, run func() error, drain, cut func()) {
	go func() {
		if err := run(); ctx.Err() == nil {
			s.log.Error("stopped listening", "error", err)
		}
	}()
	<-ctx.Done()
	defer time.AfterFunc(requestDrain, cut).Stop()
	drain()
}

func (s *Service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := s.ready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.Handle("GET /metrics", s.guard.Require(access.Read, s.metrics.Handler()))
	if s.settings.has(RoleIngest) {
		for _, path := range ingest.Paths {
			mux.Handle(path, s.guard.Require(access.Ingest, s.receiver.Handler()))
		}
	}
	if s.settings.has(RoleAPI) {
		mux.Handle(api.Prefix+"/", s.hurried(api.Handler(s.Backend, s.guard, s.log)))
		mux.Handle("/", s.hurried(console.Handler(s.Backend, s.guard, s.log)))
	}
	return mux
}

// ready is asked with no token, so its errors name no address. A process that takes traces stays ready
// without NATS, since what it stores is scored later.
func (s *Service) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	if _, err := s.Store.Now(ctx); err != nil {
		return errors.New("ClickHouse does not answer")
	}
	if s.settings.has(RoleIngest) && !s.queue.Connected() {
		return nil
	}
	if !s.queue.Connected() && (s.settings.has(RoleSampler) || s.settings.has(RoleWorker)) {
		return queue.ErrDown
	}
	return s.metrics.Stalled()
}

func (s *Service) hurried(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := s.Store.Hurry(r.Context())
		if r.Method == http.MethodGet {
			ctx = store.AsOfNow(ctx)
		}
		h.ServeHTTP(w, r.WithContext(ctx))
	})
}
