package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"serac/iceberg"
	"serac/iceberg/internal/metafile"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
)

// Salvage points a table whose current version is lost, as after a restore of catalog.db, at the newest one in its
// folder. That one may never have been committed, so distrust runs in the same transaction.
func (c *Catalog) Salvage(ctx context.Context, name iceberg.Name, distrust func(*sql.Tx) error) error {
	if c.IsExternal() {
		return c.follower.salvage(ctx, name, distrust)
	}
	state, err := c.State(ctx)
	if err != nil || !state.Has(name) {
		return err
	}
	c.local.forget(name)
	loss := checkLoads(ctx, state, name)
	if !warehouse.IsLost(loss) {
		return loss
	}
	location := state.locations[name]
	newest, err := newestVersion(ctx, c.Warehouse, name, metafile.Folder(location))
	if newest == nil {
		return cmp.Or(err, loss)
	}
	return catalogdb.Transact(ctx, c.local.db, func(tx *sql.Tx) error {
		return errors.Join(distrust(tx), swapVersion(tx, name, location, newest.MetadataLocation()))
	})
}

// checkLoads reads a table's metadata file and its manifests.
func checkLoads(ctx context.Context, state *State, name iceberg.Name) error {
	t, err := state.Table(ctx, name)
	if err != nil {
		return err
	}
	_, err = t.Manifests.Load(ctx)
	return err
}

// newestVersion returns nil if the folder has no metadata file that can be loaded.
func newestVersion(
	ctx context.Context, w *warehouse.Warehouse, name iceberg.Name, folder string,
) (*iceberg.Table, error) {
	locations, err := w.List(ctx, folder)
	if err != nil {
		return nil, err
	}
	locations = slices.DeleteFunc(locations, func(location string) bool { return !metafile.Is(location) })
	slices.SortFunc(locations, func(a, b string) int {
		return cmp.Or(cmp.Compare(metafile.Number(b), metafile.Number(a)), strings.Compare(b, a))
	})
	for _, location := range locations {
		if version, err := iceberg.Load(ctx, w, name, location); !warehouse.IsLost(err) {
			return version, err
		}
	}
	return nil, nil
}

// salvage goes back to the external catalog's version if the one that was not yet published is lost.
func (f *follower) salvage(ctx context.Context, name iceberg.Name, distrust func(*sql.Tx) error) error {
	names := []iceberg.Name{name}
	return f.locked(ctx, names, func() error {
		if err := f.follow(ctx, names, nil); !warehouse.IsLost(err) {
			return err
		}
		err := catalogdb.Transact(ctx, f.local.db, func(tx *sql.Tx) error {
			return errors.Join(distrust(tx), removeName(tx, name))
		})
		if err != nil {
			return err
		}
		return f.follow(ctx, names, nil)
	})
}
