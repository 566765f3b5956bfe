package scalar

import "serac/internal/pgerror"

type failure struct{ err error }

// Fail ends the translation with an error.
func Fail(err error) { panic(failure{err}) }

// Failf ends the translation with a new error.
func Failf(code, format string, args ...any) { Fail(pgerror.New(code, format, args...)) }

// Refuse ends the translation for something that is not supported.
func Refuse(format string, args ...any) { Fail(pgerror.Unsupported(format, args...)) }

// Must returns the value, or fails.
func Must[T any](value T, err error) T {
	if err != nil {
		Fail(err)
	}
	return value
}

// Catch runs a translation, and returns what it failed with.
func Catch(translate func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			failed, isFailure := cause.(failure)
			if !isFailure {
				panic(cause)
			}
			err = failed.err
		}
	}()
	translate()
	return nil
}
