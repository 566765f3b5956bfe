package catalog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"serac/iceberg"
	"serac/iceberg/catalog/internal/external"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
	"serac/internal/outage"
	"serac/internal/task"
)

// followPeriod is the pause between two checks of all tables, which find what other engines have done to the idle ones.
const followPeriod = time.Minute

// follower keeps the local catalog and an external one equal.
type follower struct {
	client external.Catalog
	// vendor is nil unless the catalog hands out credentials.
	vendor     external.Vendor
	local      *local
	handshake  handshake
	superseded supersededFiles
}

// Follow makes some tables equal in both catalogs, if there is an external one: it publishes what that lacks, and
// takes on what other engines have committed there.
func (c *Catalog) Follow(ctx context.Context, names ...iceberg.Name) error {
	if !c.IsExternal() {
		return nil
	}
	return c.follower.lockedWithRetry(ctx, names, func() error { return c.follower.follow(ctx, names, nil) })
}

// Adopt adds to the local catalog those of the named tables that only the external catalog has. Calling undo lets them
// go again.
func (c *Catalog) Adopt(ctx context.Context, names []iceberg.Name) (undo func(), err error) {
	f := c.follower
	if f == nil {
		return func() {}, nil
	}
	var adopted []iceberg.Name
	err = f.locked(ctx, names, func() error {
		state, err := c.State(ctx)
		if err != nil {
			return err
		}
		adopted = slices.DeleteFunc(slices.Clone(names), state.Has)
		return f.follow(ctx, names, nil)
	})
	// A table that stays known does no harm.
	return func() { _ = f.letGo(context.WithoutCancel(ctx), adopted) }, err
}

// Unsent lists those of the chosen tables whose last commit the external catalog may lack. It leaves out tables
// whose metadata file is lost.
func (c *Catalog) Unsent(ctx context.Context, chosen func(*iceberg.Table) bool) (names []iceberg.Name, err error) {
	bases, err := c.local.unpublished(ctx)
	if err != nil {
		return nil, err
	}
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	for name := range bases {
		t, err := state.Table(ctx, name)
		switch {
		case warehouse.IsLost(err):
		case err != nil:
			return nil, err
		case chosen(t):
			names = append(names, name)
		}
	}
	return names, nil
}

// KeepFollowing follows all tables, again and again, until ctx ends.
func (c *Catalog) KeepFollowing(ctx context.Context) {
	f := c.follower
	if f == nil {
		return
	}
	if f.handshake.startError != nil {
		// followAll reports other errors
		_ = outage.Await(ctx, "the catalog", f.handshake.startError, f.handshake.ensure)
	}
	for {
		if err := c.followAll(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("could not look for other engines' commits, and will retry", "error", err)
		}
		c.Warehouse.Discard(ctx, f.superseded.takeDue())
		if !task.Sleep(ctx, followPeriod) {
			return
		}
	}
}

// followAll follows every table once. It goes on after a table fails, and returns the last error.
func (c *Catalog) followAll(ctx context.Context) (last error) {
	if err := c.follower.handshake.ensure(ctx); err != nil {
		return err
	}
	state, err := c.State(ctx)
	if err != nil {
		return err
	}
	// The tables that a crash has left unpublished go out together.
	waiting, err := c.Unsent(ctx, func(*iceberg.Table) bool { return true })
	if err != nil {
		return err
	}
	last = c.Follow(ctx, waiting...)
	for name, location := range state.locations {
		if err := c.follower.followIfMoved(ctx, name, location); err != nil {
			last = err
		}
	}
	return last
}

// followIfMoved follows a table unless the external catalog has it at the location.
func (f *follower) followIfMoved(ctx context.Context, name iceberg.Name, location string) error {
	entry, err := f.client.Load(ctx, external.Name(name))
	if err != nil || entry.Location == location {
		return err
	}
	names := []iceberg.Name{name}
	return f.locked(ctx, names, func() error {
		state, err := f.local.state(ctx)
		// The table may have been dropped or let go meanwhile.
		if err != nil || !state.Has(name) {
			return err
		}
		return f.follow(ctx, names, nil)
	})
}

// lock locks the names, once the handshake with the external catalog has succeeded. Call it before any request to that
// catalog about them.
func (f *follower) lock(ctx context.Context, names []iceberg.Name) (unlock func(), err error) {
	// Work on no table must not need the catalog, which may be unavailable.
	if len(names) > 0 {
		if err := f.handshake.ensure(ctx); err != nil {
			return nil, err
		}
	}
	return f.local.names.Lock(ctx, names...)
}

// locked runs work with the names locked, and then finds out whether a refusal concerns only one table.
func (f *follower) locked(ctx context.Context, names []iceberg.Name, work func() error) error {
	unlock, err := f.lock(ctx, names)
	if err != nil {
		return err
	}
	unlock = sync.OnceFunc(unlock)
	defer unlock()
	err = work()
	unlock() // blame may lock other names
	return f.blame(ctx, err)
}

// lockedWithRetry is locked for work that may run twice. A table is then blamed only if it is refused again after the
// catalog has been seen to work.
func (f *follower) lockedWithRetry(ctx context.Context, names []iceberg.Name, work func() error) error {
	err := f.locked(ctx, names, work)
	if _, blamed := errors.AsType[*iceberg.TableError](err); blamed && IsRefusal(err) {
		return f.locked(ctx, names, work)
	}
	return err
}

// letGo removes tables from the local catalog alone.
func (f *follower) letGo(ctx context.Context, names []iceberg.Name) error {
	return f.locked(ctx, names, func() error {
		return catalogdb.Transact(ctx, f.local.db, func(tx *sql.Tx) (err error) {
			for _, name := range names {
				err = errors.Join(err, f.local.mirror(tx, name, nil))
			}
			return err
		})
	})
}

// checkCurrent fails with iceberg.ErrConflict unless some versions are current in both catalogs.
// It returns their names, which must be locked.
func (f *follower) checkCurrent(ctx context.Context, versions []*iceberg.Table) (names []iceberg.Name, err error) {
	for _, t := range versions {
		names = append(names, t.Name)
	}
	if err := f.follow(ctx, names, nil); err != nil {
		return nil, err
	}
	state, err := f.local.state(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range versions {
		if !state.IsCurrent(t) {
			return nil, named(t.Name, iceberg.ErrConflict)
		}
	}
	return names, nil
}

// update commits a version that has no new files. It goes to the external catalog first, so that the caller can try
// again after a conflict.
func (f *follower) update(ctx context.Context, t, next *iceberg.Table) (*iceberg.Table, error) {
	steps := []step{{next: next}}
	err := f.locked(ctx, []iceberg.Name{t.Name}, func() error {
		if _, err := f.checkCurrent(ctx, []*iceberg.Table{t}); err != nil {
			return err
		}
		// The caller's version may have columns that were never stored.
		stored, err := f.local.table(ctx, t.Name)
		if err != nil {
			return err
		}
		steps[0].now = stored
		if err := f.takeSteps(ctx, steps); err != nil {
			return err
		}
		return catalogdb.Transact(context.WithoutCancel(ctx), f.local.db, func(tx *sql.Tx) error {
			return f.local.mirror(tx, t.Name, steps[0].now)
		})
	})
	if errors.Is(err, external.ErrConflict) {
		err = fmt.Errorf("%w: %w", iceberg.ErrConflict, err)
	}
	return steps[0].now, err
}

// vend has the external catalog's credentials used for a table's folder.
func (f *follower) vend(name iceberg.Name, folder string) {
	f.local.warehouse.Vend(folder, func(ctx context.Context) (map[string]string, error) {
		if err := f.handshake.ensure(ctx); err != nil {
			return nil, err
		}
		properties, err := f.vendor.Credentials(ctx, external.Name(name))
		return properties, f.blame(ctx, failureOf(name, err, f.probeCredentials))
	})
}
