package iceberg

import "fmt"

// TableError is a fault that concerns one table and will not pass by itself, such as a catalog's refusal of it.
// Other tables can go on without that one.
type TableError struct {
	Name Name
	Err  error
}

func (e *TableError) Error() string { return fmt.Sprintf("table %q: %v", e.Name, e.Err) }

func (e *TableError) Unwrap() error { return e.Err }

// named adds a table's name to an error that may pass. It takes nil too.
func named(name Name, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %q: %w", name, err)
}
