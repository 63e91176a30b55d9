package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/tracegrade/tracegrade/internal/otlp"
)

// budget is the bytes that all requests hold, from their first byte until they are answered.
type budget struct {
	limit int64
	used  atomic.Int64
}

// fits is a quick look, which spares the work of reading a request that would be refused.
func (b *budget) fits(size int64) bool {
	used := b.used.Load()
	return used == 0 || used+size <= b.limit
}

// hold is one request's share of the budget.
type hold struct {
	budget *budget
	size   int64
}

// resize fails when growing would pass the limit. A request that is alone always fits, so that none
// is refused for ever. The share stays held until release either way.
func (h *hold) resize(size int) error {
	growth := int64(size) - h.size
	h.size += growth
	if used := h.budget.used.Add(growth); growth > 0 && used > h.budget.limit && used > h.size {
		return errBusy
	}
	return nil
}

func (h *hold) release() { _ = h.resize(0) }

var (
	buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	gunzips = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

func getBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func putBuffer(buf *bytes.Buffer) {
	if buf.Cap() <= 16<<20 {
		buf.Reset()
		buffers.Put(buf)
	}
}

// readBody charges bytes as they arrive, after decompression, so neither a claimed length nor a
// small archive can take more than its share.
func readBody(buf *bytes.Buffer, req request, held *hold) (err error) {
	// Even an archive that inflates to nothing ends.
	body := io.LimitReader(req.body, 2*otlp.MaxRequest)
	switch req.encoding {
	case "", "identity":
	case "gzip", "x-gzip":
		gunzip := gunzips.Get().(*gzip.Reader)
		defer gunzips.Put(gunzip)
		body, err = gunzip, gunzip.Reset(body)
	case "deflate":
		body, err = zlib.NewReader(body)
	default:
		return fmt.Errorf("%w Content-Encoding %.40q: use gzip or none", errUnsupported, req.encoding)
	}
	if err == nil {
		_, err = buf.ReadFrom(&metered{body: body, held: held})
	}
	switch {
	case err == nil, errors.Is(err, errBusy), errors.Is(err, errTooLarge):
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errSlow
	}
	return fmt.Errorf("cannot read the body: %w", err)
}

type metered struct {
	body io.Reader
	held *hold
	read int
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.body.Read(p)
	if m.read += n; m.read > otlp.MaxRequest {
		return 0, errTooLarge
	}
	if err := m.held.resize(m.read); err != nil {
		return 0, err
	}
	return n, err
}
