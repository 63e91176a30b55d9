package ingest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/tracegrade/tracegrade/ingest/otlp"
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

type chunk [64 << 10]byte

var (
	chunks  = sync.Pool{New: func() any { return new(chunk) }}
	buffers = sync.Pool{New: func() any { return new([]byte) }}
	gunzips = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

// body gathers a request in pooled chunks. A buffer that grew by doubling would leave garbage of
// several times the budget behind each request that is refused.
type body struct {
	chunks []*chunk
	size   int
	joined *[]byte
}

// read charges bytes as they arrive, after decompression, so neither a claimed length nor a small
// archive can take more than its share.
func (b *body) read(req exportRequest, held *hold) (err error) {
	// Even an archive that inflates to nothing ends.
	in := io.LimitReader(req.body, 2*otlp.MaxRequest)
	switch req.encoding {
	case "", "identity":
	case "gzip", "x-gzip":
		gunzip := gunzips.Get().(*gzip.Reader)
		defer gunzips.Put(gunzip)
		in, err = gunzip, gunzip.Reset(in)
	case "deflate":
		in, err = zlib.NewReader(in)
	default:
		return fmt.Errorf("%w Content-Encoding %.40q: use gzip or none", errUnsupported, req.encoding)
	}
	for err == nil {
		index, offset := b.size/len(chunk{}), b.size%len(chunk{})
		if index == len(b.chunks) {
			b.chunks = append(b.chunks, chunks.Get().(*chunk))
		}
		var n int
		n, err = in.Read(b.chunks[index][offset:])
		if b.size += n; b.size > otlp.MaxRequest {
			return errTooLarge
		}
		if err := held.resize(b.size); err != nil {
			return err
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errSlow
	}
	return fmt.Errorf("cannot read the body: %w", err)
}

// bytes returns all that was read. It is valid until free.
func (b *body) bytes() []byte {
	b.joined = buffers.Get().(*[]byte)
	joined := slices.Grow((*b.joined)[:0], b.size)
	for _, c := range b.chunks {
		joined = append(joined, c[:min(len(c), b.size-len(joined))]...)
	}
	*b.joined = joined
	return joined
}

func (b *body) free() {
	for _, c := range b.chunks {
		chunks.Put(c)
	}
	if b.joined != nil && b.size <= fullBatch {
		buffers.Put(b.joined)
	}
}
