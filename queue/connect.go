package queue

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

func (q *Queue) connect() (err error) {
	options := []nats.Option{
		nats.Name("tracegrade"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(q.ticks(1) / 2),
		nats.ReconnectBufSize(-1), // a beat or an ack that is sent late would be a wrong one
		nats.FlusherTimeout(q.ticks(callTicks)),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { q.log.Warn("lost the connection to NATS", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { q.log.Info("connected to NATS again") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { q.log.Warn("NATS reports an error", "error", err) }),
	}
	if q.opts.URL == "" {
		q.opts.Replicas = 1
		if q.embedded, err = startEmbedded(q.opts.Dir); err != nil {
			return err
		}
		q.conn, err = nats.Connect("", append(options, nats.InProcessServer(q.embedded))...)
		return err
	}

	options = append(options, nats.PingInterval(2*time.Second), nats.MaxPingsOutstanding(2))
	if q.opts.CredsFile != "" {
		options = append(options, nats.UserCredentials(q.opts.CredsFile))
	}
	if q.opts.CAFile != "" {
		options = append(options, nats.RootCAs(q.opts.CAFile))
	}
	if q.opts.CertFile != "" || q.opts.KeyFile != "" {
		options = append(options, nats.ClientCert(q.opts.CertFile, q.opts.KeyFile))
	}
	q.conn, err = nats.Connect(q.opts.URL, options...)
	if _, ok := errors.AsType[*url.Error](err); ok {
		return errors.New("the URL is not of the form nats://user:password@host:port") // the cause would quote the password
	}
	if unreachable(err) {
		q.log.Warn("NATS cannot be reached yet", "error", err)
		q.conn, err = nats.Connect(q.opts.URL, append(options, nats.RetryOnFailedConnect(true))...)
	}
	return err
}

func unreachable(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "remote error" // that is how a refused TLS handshake is reported
	}
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF)
}

// startEmbedded runs a NATS server in this process. It has no listener, so no other program can reach it.
func startEmbedded(dir string) (*server.Server, error) {
	if dir == "" {
		return nil, errors.New("neither a URL nor a folder was named")
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return nil, err
	}
	s, err := server.NewServer(&server.Options{
		ServerName: "tracegrade",
		DontListen: true,
		NoSigs:     true,
		NoLog:      true,
		JetStream:  true,
		StoreDir:   dir,
		// These only bound the sum of the streams' own limits.
		JetStreamMaxMemory: 1 << 40,
		JetStreamMaxStore:  1 << 40,
	})
	if err != nil {
		return nil, err
	}
	s.Start()
	if !s.JetStreamEnabled() || !s.ReadyForConnections(10*time.Second) {
		s.Shutdown()
		return nil, fmt.Errorf("the embedded server did not start in %s; that folder may be deleted", dir)
	}
	return s, nil
}
