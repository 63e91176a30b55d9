package export

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// packed is a piece of a file, as one zstd frame.
type packed struct {
	frame []byte
	size  int
}

var packer = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2)) // the options are valid
	return encoder
})

func pack(piece []byte) packed {
	return packed{bytes.Clone(packer().EncodeAll(piece, nil)), len(piece)} // the clone has no spare room
}

// unpack reads the pieces one after another.
func unpack(pieces []packed) (text io.Reader, size int64) {
	frames := make([]io.Reader, len(pieces))
	for i, p := range pieces {
		frames[i], size = bytes.NewReader(p.frame), size+int64(p.size)
	}
	// With no concurrency it starts no goroutine, and so needs no closing.
	decoder, _ := zstd.NewReader(io.MultiReader(frames...), zstd.WithDecoderConcurrency(1)) // the option is valid
	return decoder, size
}
