// Package client calls a running service over HTTP.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/kelseyhightower/envconfig"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/server/api"
	"github.com/tracegrade/tracegrade/server/api/params"
)

// DefaultURL is where `serve` listens unless told otherwise.
const DefaultURL = "http://127.0.0.1:4318"

// Options say where the service is. Each is also a variable, such as TRACEGRADE_TOKEN_FILE.
type Options struct {
	URL       string
	Token     string
	TokenFile string `split_words:"true"`
	CAFile    string `split_words:"true"` // PEM certificates that are trusted in place of the system's
}

// Client is safe for concurrent use.
type Client struct {
	base  string
	token string
	http  *http.Client
}

// FromEnv returns a client set up by the environment. A baseURL that is not empty overrides TRACEGRADE_URL.
func FromEnv(baseURL string) (*Client, error) {
	var opts Options
	if err := envconfig.Process("tracegrade", &opts); err != nil {
		return nil, err
	}
	opts.URL = cmp.Or(baseURL, opts.URL)
	return New(opts)
}

// New returns a client. It makes no call.
func New(opts Options) (*Client, error) {
	base := strings.TrimSuffix(strings.TrimRight(cmp.Or(opts.URL, DefaultURL), "/"), api.Prefix)
	u, err := url.Parse(base)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return nil, fmt.Errorf("the service's URL (--url or TRACEGRADE_URL) must look like %s, with the token in TRACEGRADE_TOKEN", DefaultURL)
	}
	if opts.TokenFile != "" {
		if opts.Token != "" {
			return nil, errors.New("set TRACEGRADE_TOKEN or TRACEGRADE_TOKEN_FILE, not both")
		}
		token, err := os.ReadFile(opts.TokenFile)
		if err != nil {
			return nil, fmt.Errorf("TRACEGRADE_TOKEN_FILE: %w", err)
		}
		opts.Token = string(token)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 16
	if opts.CAFile != "" {
		pem, err := os.ReadFile(opts.CAFile)
		if err != nil {
			return nil, fmt.Errorf("TRACEGRADE_CA_FILE: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("TRACEGRADE_CA_FILE: %s holds no PEM certificate", opts.CAFile)
		}
	}
	return &Client{base: base, token: strings.TrimSpace(opts.Token), http: &http.Client{
		Transport: transport,
		// Following a redirect would turn a write into a GET that seems to succeed.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// URL returns the service's address, with no slash at the end.
func (c *Client) URL() string { return c.base }

// HasToken reports whether calls carry a token.
func (c *Client) HasToken() bool { return c.token != "" }

// Error is an answer from the service other than success.
type Error struct {
	Status int
	api.ErrorDetail
}

func (e *Error) Error() string { return e.Message }

// StatusCode lets a package that cannot import this one tell an answer from a broken connection.
func (e *Error) StatusCode() int { return e.Status }

// Call calls a route by its pattern in the API's table, such as "GET /traces/{trace_id}".
// req is the route's request struct, and the answer is decoded into resp unless that is nil.
func (c *Client) Call(ctx context.Context, pattern string, req, resp any) error {
	answer, err := c.exchange(ctx, pattern, req)
	if err != nil {
		return err
	}
	body, err := c.read(answer)
	if err != nil || resp == nil {
		return err
	}
	if err := json.Unmarshal(body, resp, api.Encoding); err != nil {
		return fmt.Errorf("%s did not answer as tracegrade does: %w", c.base, err)
	}
	return nil
}

// Download is Call for a route that answers with a file. use reads the file as it arrives.
func (c *Client) Download(ctx context.Context, pattern string, req any, use func(request.File) error) error {
	resp, err := c.exchange(ctx, pattern, req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, disposition, err := mime.ParseMediaType(resp.Header.Get("Content-Disposition"))
	if err != nil {
		return fmt.Errorf("%s did not answer with a file, as tracegrade does", c.base)
	}
	file := request.File{Name: disposition["filename"], ContentType: resp.Header.Get("Content-Type"), Body: resp.Body, Size: resp.ContentLength}
	for _, escaped := range resp.Header.Values(api.NoteHeader) {
		if note, err := url.PathUnescape(escaped); err == nil {
			file.Notes = append(file.Notes, note)
		}
	}
	return use(file)
}

// exchange returns an answer of success, whose body the caller closes.
func (c *Client) exchange(ctx context.Context, pattern string, req any) (*http.Response, error) {
	method, path, _ := strings.Cut(pattern, " ")
	path, query, err := params.Path(path, req)
	if err != nil {
		return nil, err
	}
	var body []byte
	if api.HasBody(method) {
		if body, err = json.Marshal(req, api.Encoding); err != nil {
			return nil, err
		}
	} else if len(query) > 0 {
		path += "?" + query.Encode()
	}
	resp, err := c.Send(ctx, method, api.Prefix+path, "application/json", body)
	if err != nil || resp.StatusCode == http.StatusOK {
		return resp, err
	}
	if body, err = c.read(resp); err != nil {
		return nil, err
	}
	var answer api.ErrorBody
	if json.Unmarshal(body, &answer) != nil || answer.Error.Message == "" {
		answer.Error.Message = fmt.Sprintf("%s answered %s: is that the address of tracegrade with its api role?", c.base, resp.Status)
	}
	return nil, &Error{Status: resp.StatusCode, ErrorDetail: answer.Error}
}

// read returns an answer's body, and closes it.
func (c *Client) read(resp *http.Response) ([]byte, error) {
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("read the answer from %s: %w", c.base, err)
	}
	return body, nil
}

// Send makes a request with the token to any path of the service, such as /v1/traces. A service that
// cannot be reached or wants another token is an error; for any other answer the caller closes the body.
func (c *Client) Send(ctx context.Context, method, path, contentType string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if len(body) > 0 {
		req.Header.Set("Content-Type", contentType)
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.unreachable(errors.Unwrap(err)) // the *url.Error around it repeats the query
	}
	if resp.StatusCode != http.StatusUnauthorized {
		return resp, nil
	}
	resp.Body.Close()
	message := c.base + " does not accept the token: check TRACEGRADE_TOKEN"
	if c.token == "" {
		message = c.base + " needs a token: set TRACEGRADE_TOKEN or TRACEGRADE_TOKEN_FILE"
	}
	return nil, &Error{Status: resp.StatusCode, ErrorDetail: api.ErrorDetail{Code: "unauthenticated", Message: message}}
}

func (c *Client) unreachable(err error) error {
	if errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("nothing listens at %s (%w): start `tracegrade serve`, or set TRACEGRADE_URL to where it runs", c.base, syscall.ECONNREFUSED)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%s: %w: name its authority's certificate in TRACEGRADE_CA_FILE", c.base, err)
	}
	return fmt.Errorf("reach %s: %w", c.base, err)
}
