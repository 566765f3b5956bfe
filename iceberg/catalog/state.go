package catalog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"

	"serac/iceberg"
	"serac/iceberg/internal/metafile"
	"serac/iceberg/warehouse"
)

// State is the catalog at one instant.
type State struct {
	Namespaces map[string]bool

	local *local
	// locations are those of the tables' metadata files.
	locations map[iceberg.Name]string
}

// Has reports whether there is a table of that name.
func (s *State) Has(name iceberg.Name) bool { return s.locations[name] != "" }

// IsCurrent reports whether a version is its table's current one.
func (s *State) IsCurrent(t *iceberg.Table) bool { return s.locations[t.Name] == t.MetadataLocation() }

// Names lists the tables, in no order.
func (s *State) Names() iter.Seq[iceberg.Name] { return maps.Keys(s.locations) }

// Table loads a table's current version.
func (s *State) Table(ctx context.Context, name iceberg.Name) (*iceberg.Table, error) {
	if !s.Has(name) {
		return nil, fmt.Errorf("table %q is not in the catalog", name)
	}
	if t := s.Loaded(name); t != nil {
		return t, nil
	}
	location := s.locations[name]
	s.local.vend(name, metafile.TableFolder(location))
	t, err := iceberg.Load(ctx, s.local.warehouse, name, location)
	if err != nil {
		return nil, err
	}
	s.local.remember(t)
	return t, nil
}

// Loaded returns a table's current version if that is in memory, and otherwise nil.
func (s *State) Loaded(name iceberg.Name) *iceberg.Table {
	s.local.mu.Lock()
	defer s.local.mu.Unlock()
	if t := s.local.recent[name]; t != nil && s.IsCurrent(t) {
		return t
	}
	return nil
}

// TableOf returns the table whose folder has the file that an error is about.
func (s *State) TableOf(err error) (_ iceberg.Name, found bool) {
	if failure, ok := errors.AsType[*warehouse.FileError](err); ok {
		for name, location := range s.locations {
			if failure.IsIn(metafile.TableFolder(location)) {
				return name, true
			}
		}
	}
	return iceberg.Name{}, false
}
