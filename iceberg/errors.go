package iceberg

import (
	"errors"
	"fmt"
)

// ErrConflict means that the catalog no longer holds the version that a change was made against.
var ErrConflict = errors.New("another writer changed the table first")

// TableError is a fault that concerns one table and needs an operator, such as a catalog's refusal of it.
// Other tables can go on without that one.
type TableError struct {
	Name Name
	Err  error
}

func (e *TableError) Error() string { return fmt.Sprintf("table %q: %v", e.Name, e.Err) }

func (e *TableError) Unwrap() error { return e.Err }
