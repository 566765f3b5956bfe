// Package pgerror holds the errors and notices that reach users, in the shape that Postgres gives them.
package pgerror

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
)

// Error is a report with a SQLSTATE. Notices have the same fields.
type Error struct {
	Code    string
	Message string
	Detail  string
	Hint    string
	// Context says where in the input the error is.
	Context string
	// Position counts characters of the statement's text from 1; 0 means none.
	Position int
}

// New returns an error with a formatted message.
func New(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Unsupported refuses something that Serac does not do yet.
func Unsupported(format string, args ...any) *Error {
	return New(FeatureNotSupported, format+" is not supported yet", args...)
}

// From returns the report in err's chain, or else one that carries err's text under the given code. A full disk
// has its own code, whatever was being written.
func From(err error, code string) *Error {
	if report, ok := errors.AsType[*Error](err); ok {
		return report
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return NoSpace(err)
	}
	return New(code, "%v", err)
}

// NoSpace reports a write that has failed because its disk is full.
func NoSpace(cause error) *Error {
	return New(DiskFull, "%v", cause).WithHint("Free space on that disk, and try again.")
}

func (e *Error) Error() string { return e.Message }

// WithDetail sets the detail and returns e.
func (e *Error) WithDetail(format string, args ...any) *Error {
	e.Detail = fmt.Sprintf(format, args...)
	return e
}

// WithHint sets the hint, which says what to do next, and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Severity is the level of a message that does not end the statement.
type Severity string

// The severities that Serac sends.
const (
	Notice  Severity = "NOTICE"
	Warning Severity = "WARNING"
)

// Notify sends a message to the client whose statement is running.
type Notify func(Severity, *Error)

// Explained joins the message, the detail and the hint.
func (e *Error) Explained() string {
	parts := []string{e.Message + ".", e.Detail, e.Hint}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}
