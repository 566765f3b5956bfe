package iceberg

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"serac/internal/catalogdb"
)

var errDamaged = errors.New("the file is damaged")

// fileError is a failure to read or write one file of the warehouse.
type fileError struct {
	action, location string
	cause            error
}

func (e *fileError) Error() string { return fmt.Sprintf("%s %s: %v", e.action, e.location, e.cause) }

func (e *fileError) Unwrap() error { return e.cause }

// writeFailure names the file, unless the cause does so already.
func writeFailure(location string, cause error) error {
	if _, isNamed := errors.AsType[*fileError](cause); isNamed {
		return cause
	}
	return fmt.Errorf("write %s: %w", location, cause)
}

func damaged(location string, cause error) error {
	return &fileError{"read", location, fmt.Errorf("%w: %w", errDamaged, cause)}
}

// isMissing reports whether an error is about a file that the warehouse does not have.
func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// IsLost reports whether an error is about a file that is missing or damaged.
func IsLost(err error) bool { return isMissing(err) || errors.Is(err, errDamaged) }

// IsForbidden reports whether an error is a lack of permission.
func IsForbidden(err error) bool { return errors.Is(err, fs.ErrPermission) }

// metadataFolder and tableFolder take the location of a metadata file.
func metadataFolder(location string) string {
	return strings.TrimSuffix(location, "/"+path.Base(location))
}

func tableFolder(location string) string { return metadataFolder(metadataFolder(location)) }

// Concerned returns the table in whose folder an error has arisen.
func (v *View) Concerned(err error) (_ Name, found bool) {
	if failure, ok := errors.AsType[*fileError](err); ok {
		for name, location := range v.locations {
			if strings.HasPrefix(respell(failure.location), tableFolder(respell(location))+"/") {
				return name, true
			}
		}
	}
	return Name{}, false
}

// Probe reads a small file and writes it back, to see whether the warehouse as a whole works.
func (w *Warehouse) Probe(ctx context.Context, location string) error {
	content, err := w.read(ctx, location)
	if err != nil {
		return err
	}
	return w.Write(ctx, location, content)
}

// Salvage points a table whose version is lost, as after a restore of catalog.db, at the newest one in its folder.
// That one may never have been committed, so distrust runs in the same transaction.
func (c *Catalog) Salvage(ctx context.Context, name Name, distrust func(*sql.Tx) error) error {
	if c.external != nil {
		return c.salvageExternally(ctx, name, distrust)
	}
	view, err := c.View(ctx)
	if err != nil || !view.Has(name) {
		return err
	}
	c.forget(name)
	current, lost := view.Table(ctx, name)
	if lost == nil {
		_, lost = current.loadManifests(ctx)
	}
	if !IsLost(lost) {
		return lost
	}
	newest, err := c.Warehouse.newestVersion(ctx, name, metadataFolder(view.locations[name]))
	if newest == nil {
		return cmp.Or(err, lost)
	}
	return catalogdb.Transact(ctx, c.db, func(tx *sql.Tx) error {
		return errors.Join(distrust(tx), changeOne(tx, &Table{Name: name, metadataLocation: view.locations[name]}, swapVersion, newest.metadataLocation))
	})
}

// newestVersion returns nil if the folder has none that can be loaded.
func (w *Warehouse) newestVersion(ctx context.Context, name Name, folder string) (*Table, error) {
	var locations []string
	err := w.list(ctx, folder, func(location string) error {
		if isMetadataFile(location) {
			locations = append(locations, location)
		}
		return nil
	})
	slices.SortFunc(locations, func(a, b string) int {
		return cmp.Or(cmp.Compare(metadataNumber(b), metadataNumber(a)), strings.Compare(b, a))
	})
	for i := 0; i < len(locations) && err == nil; i++ {
		if version, err := w.loadTable(ctx, name, locations[i]); !IsLost(err) {
			return version, err
		}
	}
	return nil, err
}
