package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/internal/wait"
)

const senders = 4

var sendClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: senders}}

// send returns once every request is acknowledged. They start evenly over spread, or as fast as the
// senders are answered when it is zero.
func (w workload) send(ctx context.Context, url string, spread time.Duration) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(senders)
	began := time.Now()
	for i, body := range w.requests {
		due := began.Add(spread * time.Duration(i) / time.Duration(len(w.requests)))
		group.Go(func() error {
			if err := wait.Sleep(ctx, time.Until(due)); err != nil {
				return err
			}
			return post(ctx, url+"/v1/traces", "application/x-protobuf", body)
		})
	}
	return group.Wait()
}

// post retries as an SDK does, for a minute.
func post(ctx context.Context, url, contentType string, body []byte) error {
	for attempt := 1; ; attempt++ {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", contentType)
		resp, err := sendClient.Do(req)
		if err != nil {
			return err
		}
		answer, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		busy := resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusServiceUnavailable
		switch rejected, _, _ := otlp.ParseResponse(answer); {
		case err != nil:
			return err
		case resp.StatusCode == http.StatusOK && rejected == 0:
			return nil
		case !busy || attempt == 60:
			return fmt.Errorf("POST %s: %s: %.300q", url, resp.Status, answer)
		}
		if err := wait.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}
