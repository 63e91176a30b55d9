// Package post sends a message to an address that the config names. The address may itself be a
// secret, as a Slack webhook's is, so no error holds more of it than its host.
package post

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	timeout   = 10 * time.Second
	maxAnswer = 64 << 10
)

var defaultClient = Client(timeout)

// Client returns a client that follows no redirect, which could take the message and its headers
// elsewhere, or turn it into a GET that succeeds.
func Client(timeout time.Duration) *http.Client {
	return &http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// Parse reads an http or https address.
func Parse(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("needs an address that starts with http:// or https://")
	}
	return u, nil
}

// StatusError is an answer other than a success.
type StatusError struct {
	Host   string
	Status int
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.Host, e.Status, http.StatusText(e.Status))
}

// Send makes one attempt, and returns the start of the answer.
func Send(ctx context.Context, to *url.URL, header http.Header, body []byte) ([]byte, error) {
	return SendWith(ctx, defaultClient, maxAnswer, to, header, body)
}

// SendWith is Send with a client of the caller's, and up to limit bytes of the answer.
func SendWith(ctx context.Context, client *http.Client, limit int64, to *url.URL, header http.Header, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err)
	}
	req.Header = header
	resp, err := client.Do(req)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be reached: %w", to.Host, cmp.Or(errors.Unwrap(err), err))
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, limit)) // the status alone says whether it was taken
	if resp.StatusCode/100 != 2 {
		return nil, &StatusError{Host: to.Host, Status: resp.StatusCode}
	}
	return answer, nil
}
