package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"serac/iceberg"
	"serac/iceberg/catalog/internal/external"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
	"serac/internal/outage"
)

// identitySetting names the external catalog that the tables were last published in.
const identitySetting = "external catalog"

// handshake is what must succeed once before any other call to an external catalog.
type handshake struct {
	attempt func(context.Context) error
	// running holds a value during an attempt.
	running chan struct{}
	done    atomic.Bool
	// startError is why the attempt at the start got no answer, or nil.
	startError error
}

// Connect has the catalog publish its tables in the REST or Glue catalog at an address, or in none if that is "". It
// must come before any other call. The tables that Serac knows are those that it has made or adopted there.
//
// A catalog that is unavailable is no error. The first call that needs it tries again, and so does KeepFollowing.
func (c *Catalog) Connect(ctx context.Context, address string) error {
	if address == "" {
		return c.checkIdentity(ctx, "")
	}
	connection, err := external.Open(ctx, address)
	if err != nil {
		return err
	}
	f := &follower{client: connection.Catalog, vendor: connection.Vendor, local: c.local}
	f.handshake.running = make(chan struct{}, 1)
	f.handshake.attempt = func(ctx context.Context) error {
		if err := f.client.Connect(ctx); err != nil {
			return err
		}
		return c.checkIdentity(ctx, connection.Identity)
	}
	c.follower = f
	if f.vendor != nil {
		c.local.vend = f.vend
	}

	ctx, cancel := context.WithTimeout(ctx, outage.StartTimeout)
	defer cancel()
	err = f.handshake.ensure(ctx)
	if outage.Is(err) {
		f.handshake.startError = err
		return nil
	}
	return err
}

// ensure makes an attempt, unless one has succeeded.
func (h *handshake) ensure(ctx context.Context) error {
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
	if err := h.attempt(ctx); err != nil {
		return err
	}
	h.done.Store(true)
	return nil
}

// checkIdentity accepts another catalog, or another address of the same, only if it has all the tables that Serac
// knows.
func (c *Catalog) checkIdentity(ctx context.Context, identity string) error {
	before, err := catalogdb.Setting(ctx, c.local.db, identitySetting)
	if err != nil || before == identity {
		return err
	}
	state, err := c.State(ctx)
	if err != nil {
		return err
	}
	names := slices.Collect(state.Names())
	err = warehouse.InParallel(ctx, len(names), func(ctx context.Context, i int) error {
		if c.IsExternal() {
			entry, err := c.follower.client.Lookup(ctx, external.Name(names[i]))
			if err != nil || isSameTable(entry, state.locations[names[i]]) {
				return err
			}
		}
		return wrongCatalog{names[i], cmp.Or(before, "catalog.db")}
	})
	if err != nil {
		return err
	}
	return catalogdb.Set(ctx, c.local.db, identitySetting, identity)
}

// wrongCatalog counts as a refusal, since it needs an operator.
type wrongCatalog struct {
	table iceberg.Name
	right string
}

func (w wrongCatalog) Error() string {
	return fmt.Sprintf(
		"table %q is in the catalog %s; start Serac with the --catalog that it had, or with a new --data-dir",
		w.table, w.right)
}

func (wrongCatalog) Unwrap() error { return external.ErrRefused }
