package iceberg

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"time"

	"serac/iceberg/internal/external"
	"serac/internal/catalogdb"
	"serac/internal/outage"
)

// followPeriod is the pause between two looks at all tables, for what other engines have done to the idle ones.
const followPeriod = time.Minute

// IsExternal reports whether other engines find the tables in a REST or Glue catalog.
func (c *Catalog) IsExternal() bool { return c.external != nil }

// IsCatalogRefusal reports whether the external catalog has turned something down, and will do so again.
func IsCatalogRefusal(err error) bool { return errors.Is(err, external.ErrRefused) }

// ifExternal runs work while nobody else has any of the names. It does nothing without an external catalog.
func (c *Catalog) ifExternal(ctx context.Context, names []Name, work func() error) error {
	if c.external == nil {
		return nil
	}
	if len(names) == 0 {
		return work() // it does not need the catalog, which may be away
	}
	if err := c.shakeHands(ctx); err != nil {
		return err
	}
	return c.blame(ctx, c.held.During(ctx, names, work))
}

// ifExternalRepeatable is ifExternal for work that may run twice. A table is then blamed only for a refusal that
// has outlasted the proof that the catalog works.
func (c *Catalog) ifExternalRepeatable(ctx context.Context, names []Name, work func() error) error {
	err := c.ifExternal(ctx, names, work)
	if _, blamed := errors.AsType[*TableError](err); blamed && IsCatalogRefusal(err) {
		return c.ifExternal(ctx, names, work)
	}
	return err
}

// Adopt takes on those of the tables that only the external catalog has. Undo lets them go again.
func (c *Catalog) Adopt(ctx context.Context, names []Name) (undo func(), err error) {
	var unknown []Name
	undo = func() {
		_ = c.ifExternal(context.WithoutCancel(ctx), unknown, func() error { // a table that stays known does no harm
			return catalogdb.Transact(context.WithoutCancel(ctx), c.db, func(tx *sql.Tx) (err error) {
				for _, name := range unknown {
					err = errors.Join(err, c.record(tx, name, nil))
				}
				return err
			})
		})
	}
	return undo, c.ifExternal(ctx, names, func() error {
		view, err := c.View(ctx)
		if err != nil {
			return err
		}
		unknown = slices.DeleteFunc(slices.Clone(names), view.Has)
		return c.follow(ctx, names, nil)
	})
}

// vend has the external catalog's credentials used for a table's folder, if it hands any out.
func (c *Catalog) vend(name Name, folder string) {
	if c.vendor != nil {
		c.Warehouse.vend(folder, func(ctx context.Context) (map[string]string, error) {
			if err := c.shakeHands(ctx); err != nil {
				return nil, err
			}
			properties, err := c.vendor.Credentials(ctx, external.Name(name))
			return properties, c.blame(ctx, failureOf(name, err, c.probeCredentials))
		})
	}
}

// spentFile is a metadata file of Serac's, in whose place a REST catalog has written its own.
type spentFile struct {
	location string
	// due is when no query is going to open it any more.
	due time.Time
}

// spend remembers a file that no sweep will find.
func (c *Catalog) spend(sent, version *Table) {
	if !version.ownsFolder() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.spent = append(c.spent, spentFile{sent.metadataLocation, time.Now().Add(version.fileGrace())})
	}
}

func (c *Catalog) takeSpent() (locations []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spent = slices.DeleteFunc(c.spent, func(file spentFile) bool {
		due := time.Now().After(file.due)
		if due {
			locations = append(locations, file.location)
		}
		return due
	})
	return locations
}

// KeepFollowing follows all tables, one after the other, until ctx ends.
func (c *Catalog) KeepFollowing(ctx context.Context) {
	if c.handshake.away != nil {
		_ = outage.Await(ctx, "the catalog", c.handshake.away, c.shakeHands) // followAll reports any other error
	}
	for c.external != nil {
		if err := c.followAll(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("could not look for other engines' commits, and will retry", "error", err)
		}
		c.Warehouse.discard(ctx, c.takeSpent())
		select {
		case <-ctx.Done():
			return
		case <-time.After(followPeriod):
		}
	}
}

func (c *Catalog) followAll(ctx context.Context) (last error) {
	if err := c.shakeHands(ctx); err != nil {
		return err
	}
	view, err := c.View(ctx)
	if err != nil {
		return err
	}
	// What a crash has left of a batch goes out together.
	waiting, err := c.Unpublished(ctx, func(*Table) bool { return true })
	if err != nil {
		return err
	}
	last = c.Follow(ctx, waiting...)
	for name := range view.Names() {
		entry, err := c.external.Load(ctx, external.Name(name))
		if err == nil && entry.Location != view.locations[name] {
			err = c.followKnown(ctx, name)
		}
		if err != nil {
			last = err
		}
	}
	return last
}

// followKnown leaves alone a table that has been dropped or let go meanwhile.
func (c *Catalog) followKnown(ctx context.Context, name Name) error {
	return c.ifExternal(ctx, []Name{name}, func() error {
		view, err := c.View(ctx)
		if err != nil || !view.Has(name) {
			return err
		}
		return c.follow(ctx, []Name{name}, nil)
	})
}
