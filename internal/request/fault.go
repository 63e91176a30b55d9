// Package request holds what all queries and commands share: paging, periods and the kinds of error.
package request

import (
	"errors"
	"fmt"
)

// The kinds of error that are the caller's to mend. Any other error means that the service could not
// answer, and that the same call may work later.
var (
	ErrNotFound  = errors.New("not found")
	ErrInvalid   = errors.New("invalid")
	ErrForbidden = errors.New("not allowed")
	ErrConflict  = errors.New("conflict") // someone else's change came first
)

// NotFoundf returns an error of kind ErrNotFound with exactly this message.
func NotFoundf(format string, args ...any) error {
	return fault{kind: ErrNotFound, error: fmt.Errorf(format, args...)}
}

// Invalidf returns an error of kind ErrInvalid with exactly this message.
func Invalidf(format string, args ...any) error {
	return fault{kind: ErrInvalid, error: fmt.Errorf(format, args...)}
}

// Forbiddenf returns an error of kind ErrForbidden with exactly this message.
func Forbiddenf(format string, args ...any) error {
	return fault{kind: ErrForbidden, error: fmt.Errorf(format, args...)}
}

// Conflictf returns an error of kind ErrConflict with exactly this message.
func Conflictf(format string, args ...any) error {
	return fault{kind: ErrConflict, error: fmt.Errorf(format, args...)}
}

type fault struct {
	error
	kind error
}

func (f fault) Unwrap() []error { return []error{f.kind, f.error} }
