package model

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// afterThinking drops a model's thinking, which may hold drafts of the verdict. Some chat templates
// open the block themselves, so that the reply has only its end.
func afterThinking(reply string) string {
	reply = strings.TrimSpace(reply)
	if gjson.Valid(reply) {
		return reply
	}
	for _, tag := range []string{"think>", "thinking>", "thought>"} {
		if _, after, closed := strings.Cut(reply, "</"+tag); closed {
			return after
		}
		if strings.HasPrefix(reply, "<"+tag) {
			return ""
		}
	}
	return reply
}

// Models break lines inside JSON strings. As spaces they are valid wherever they stand.
var unbroken = strings.NewReplacer("\n", " ", "\r", " ", "\t", " ")

// Objects returns the outermost JSON objects in a reply, passing over thinking, prose and code fences.
func Objects(reply string) []string {
	text := unbroken.Replace(afterThinking(reply))
	var objects []string
	var decoder jsontext.Decoder
	for {
		start := strings.IndexByte(text, '{')
		if start < 0 {
			return objects
		}
		text = text[start:]
		decoder.Reset(strings.NewReader(text), jsontext.AllowInvalidUTF8(true))
		object, err := decoder.ReadValue()
		read := int(decoder.InputOffset())
		if err == nil {
			objects = append(objects, string(object))
		} else if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			read = int(bad.ByteOffset)
		}
		text = text[min(max(read, 1), len(text)):]
	}
}
