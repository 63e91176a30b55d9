package config

import "fmt"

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
