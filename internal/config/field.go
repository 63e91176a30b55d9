package config

import (
	"errors"
	"fmt"
)

// FieldError is a fault that only the user of a setting can find, such as CEL that does not compile.
// Path leads from the value that was handed over to the setting, as in "inputs.policy" or "strata[0].when".
type FieldError struct {
	Path string
	Err  error
}

func (e *FieldError) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *FieldError) Unwrap() error { return e.Err }

// Fieldf returns a *FieldError. Join several with errors.Join.
func Fieldf(path, format string, args ...any) error {
	return &FieldError{Path: path, Err: fmt.Errorf(format, args...)}
}

// Within puts prefix before the path of each FieldError in err, and gives other errors prefix as their path.
func Within(prefix string, err error) error {
	switch e := err.(type) { //nolint:errorlint // the tree is walked by hand, to keep every branch
	case nil:
		return nil
	case *FieldError:
		return Within(join(prefix, e.Path), e.Err)
	case Faults:
		return e
	case interface{ Unwrap() []error }:
		var errs []error
		for _, branch := range e.Unwrap() {
			errs = append(errs, Within(prefix, branch))
		}
		return errors.Join(errs...)
	}
	return &FieldError{Path: prefix, Err: err}
}

func join(prefix, path string) string {
	if prefix == "" || path == "" || path[0] == '[' {
		return prefix + path
	}
	return prefix + "." + path
}
