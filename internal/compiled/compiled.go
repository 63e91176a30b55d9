// Package compiled turns the sections of a config that every stage shares into the objects that apply them.
package compiled

import (
	"errors"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/trace/normalize"
	"github.com/tracegrade/tracegrade/trace/price"
)

// File is the config as it was written, with its defaults.
type File = config.Config

// Config never changes, and is safe for concurrent use.
type Config struct {
	*File
	Normalizer *normalize.Normalizer
	Redactor   *redact.Redactor
	Prices     price.Table // the built-in table with the file's own prices over it
}

// New returns a Config even with an error, so that the file's other sections can still be checked.
func New(file *File) (*Config, error) {
	own := map[string]price.Price{}
	for model, p := range file.Prices {
		rates := price.Price{Input: p.Input, Output: p.Output, CacheRead: p.CacheRead, CacheWrite: p.CacheWrite}
		if long := p.LongContext; long != nil {
			rates.LongAbove = long.Above
			rates.Long = &price.Price{Input: long.Input, Output: long.Output, CacheRead: long.CacheRead, CacheWrite: long.CacheWrite}
		}
		own[model] = rates
	}
	c := &Config{File: file, Prices: price.Default().With(own)}

	var fieldsErr, privacyErr error
	c.Normalizer, fieldsErr = normalize.New(normalize.Options{Fields: file.Traces.Fields, Prices: c.Prices})
	if c.Redactor, privacyErr = redact.New(file.Privacy); privacyErr != nil {
		c.Redactor, _ = redact.New(config.Privacy{})
	}
	return c, errors.Join(config.Within("traces.fields", fieldsErr), config.Within("privacy", privacyErr))
}
