package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"serac/iceberg/internal/external"
	"serac/internal/catalogdb"
	"serac/internal/outage"
)

const identitySetting = "external catalog"

// handshake is what must succeed once before any other call to an external catalog.
type handshake struct {
	identity string
	// running has a value during an attempt.
	running chan struct{}
	done    atomic.Bool
	// away is why the attempt at the start has failed, or nil.
	away error
}

// Connect has the catalog publish its tables in the REST or Glue catalog at an address, or in none if that is "". It must
// come before any other call. The tables that Serac knows are those that it has made or adopted there.
//
// A catalog that is away is no error. The first call that needs it tries again, and so does KeepFollowing.
func (c *Catalog) Connect(ctx context.Context, address string) error {
	if address == "" {
		return c.checkIdentity(ctx)
	}
	connection, err := external.Open(ctx, address)
	if err != nil {
		return err
	}
	c.external = connection.Catalog
	c.vendor = connection.Vendor
	c.handshake.identity = connection.Identity
	c.handshake.running = make(chan struct{}, 1)

	ctx, cancel := context.WithTimeout(ctx, outage.StartPatience)
	defer cancel()
	err = c.shakeHands(ctx)
	if outage.Is(err) {
		c.handshake.away = err
		return nil
	}
	return err
}

func (c *Catalog) shakeHands(ctx context.Context) error {
	h := &c.handshake
	if h.done.Load() {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case h.running <- struct{}{}:
		defer func() { <-h.running }()
	}
	if h.done.Load() {
		return nil
	}
	if err := c.external.Connect(ctx); err != nil {
		return err
	}
	if err := c.checkIdentity(ctx); err != nil {
		return err
	}
	h.done.Store(true)
	return nil
}

// checkIdentity accepts another catalog, or another address of the same, only if it has all tables.
func (c *Catalog) checkIdentity(ctx context.Context) error {
	before, err := catalogdb.Setting(ctx, c.db, identitySetting)
	if err != nil || before == c.handshake.identity {
		return err
	}
	view, err := c.View(ctx)
	if err != nil {
		return err
	}
	names := slices.Collect(view.Names())
	err = inParallel(ctx, len(names), func(ctx context.Context, i int) error {
		if c.external != nil {
			entry, err := c.external.Lookup(ctx, external.Name(names[i]))
			if err != nil || entry.Location != "" && tableFolder(entry.Location) == tableFolder(view.locations[names[i]]) {
				return err
			}
		}
		return wrongCatalog{names[i], cmp.Or(before, "catalog.db")}
	})
	if err != nil {
		return err
	}
	return catalogdb.Set(ctx, c.db, identitySetting, c.handshake.identity)
}

// wrongCatalog counts as a refusal, since it needs an operator.
type wrongCatalog struct {
	table Name
	right string
}

func (w wrongCatalog) Error() string {
	return fmt.Sprintf("table %q is in the catalog %s; start Serac with the --catalog that it had, or with a new --data-dir",
		w.table, w.right)
}

func (wrongCatalog) Unwrap() error { return external.ErrRefused }
