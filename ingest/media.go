package ingest

import (
	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// largeMedia is the length of media for which a fragment is worth decoding on arrival. Assembly replaces what is shorter.
const largeMedia = 16 << 10

// withoutMedia puts markers in the place of large images, sounds and files, which would fill the disk and a
// trace's size limit. A fragment that has none stays as it was sent.
func withoutMedia(frags []trace.Fragment) []trace.Fragment {
	out := make([]trace.Fragment, 0, len(frags))
	for i, f := range frags {
		if len(f.Payload) >= largeMedia && dialect.MayHoldMedia(f.Payload, largeMedia) {
			if raw, damage := otlp.Decode(frags[i : i+1]); damage == nil && replaceMedia(&raw) {
				out = append(out, otlp.Encode(raw)...)
				continue
			}
		}
		out = append(out, f)
	}
	return out
}

// replaceMedia reports whether it found any.
func replaceMedia(raw *trace.Raw) (found bool) {
	replace := func(text *string) {
		if marked := dialect.WithoutMedia(*text); len(marked) != len(*text) {
			*text, found = marked, true
		}
	}
	inAttrs := func(attrs trace.Attrs) {
		for i := range attrs {
			replace(&attrs[i].Value)
		}
	}
	inRecords := func(records []trace.Record) {
		for i := range records {
			replace(&records[i].Body)
			inAttrs(records[i].Attrs)
		}
	}
	for _, span := range raw.Spans {
		inAttrs(span.Attrs)
		inRecords(span.Events)
	}
	inRecords(raw.Records)
	return found
}
