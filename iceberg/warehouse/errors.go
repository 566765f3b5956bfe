package warehouse

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// ErrDamaged means that a file is there, but its content cannot be read.
var ErrDamaged = errors.New("the file is damaged")

// FileError is a failure to read, write, list or delete at one location.
type FileError struct {
	action   string
	Location string
	cause    error
}

func (e *FileError) Error() string { return fmt.Sprintf("%s %s: %v", e.action, e.Location, e.cause) }

func (e *FileError) Unwrap() error { return e.cause }

// IsIn reports whether the file is under a folder, however each of them is spelled.
func (e *FileError) IsIn(folder string) bool {
	return strings.HasPrefix(normalize(e.Location), normalize(folder)+"/")
}

// WriteFailure adds the file's location to an error that does not have it yet.
func WriteFailure(location string, cause error) error {
	if _, isNamed := errors.AsType[*FileError](cause); isNamed {
		return cause
	}
	return fmt.Errorf("write %s: %w", location, cause)
}

// Damaged returns the error for a file whose content cannot be decoded.
func Damaged(location string, cause error) error {
	return &FileError{"read", location, fmt.Errorf("%w: %w", ErrDamaged, cause)}
}

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// IsLost reports whether an error is about a file that is missing or damaged.
func IsLost(err error) bool { return isMissing(err) || errors.Is(err, ErrDamaged) }

// IsForbidden reports whether an error is a lack of permission.
func IsForbidden(err error) bool { return errors.Is(err, fs.ErrPermission) }
