package iceberg

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"serac/iceberg/internal/external"
	"serac/internal/catalogdb"
	"serac/internal/pgerror"
)

// revision is a Revision as an external catalog takes it: call by call, and before catalog.db does, since any may be refused.
type revision struct {
	Revision
	catalog *Catalog
	names   []Name
	// before has the earlier versions of the tables that stay, by id.
	before           map[string]*Table
	dropped, created []Name
	// renamed has the renames that the catalog has made, each from one name to another.
	renamed [][2]Name
}

func (c *Catalog) newRevision(given Revision) *revision {
	r := &revision{Revision: given, catalog: c, before: map[string]*Table{}, dropped: slices.Clone(given.Lost)}
	staying := map[string]bool{}
	for _, t := range r.Added {
		r.names, staying[t.ID()] = append(r.names, t.Name), true
	}
	for _, t := range r.Removed {
		if r.names = append(r.names, t.Name); staying[t.ID()] {
			r.before[t.ID()] = t
		} else {
			r.dropped = append(r.dropped, t.Name)
		}
	}
	r.names = append(r.names, r.Lost...)
	slices.SortFunc(r.names, Name.Compare)
	r.names, r.Added = slices.Compact(r.names), slices.Clone(r.Added)
	return r
}

func (c *Catalog) publishExternally(ctx context.Context, given Revision, also func(*sql.Tx) error) error {
	r := c.newRevision(given)
	return c.ifExternal(ctx, r.names, func() error {
		if err := r.check(ctx); err != nil {
			return err
		}
		err := r.send(ctx)
		if failure, ok := errors.AsType[unchanged](err); ok {
			return failure.error
		}
		if err == nil {
			err = r.whileRecording(func() error { return r.commitHere(ctx, also) })
		}
		if err != nil {
			return r.recover(ctx, err)
		}
		return nil
	})
}

func (r *revision) commitHere(ctx context.Context, also func(*sql.Tx) error) error {
	err := catalogdb.Transact(context.WithoutCancel(ctx), r.catalog.db, func(tx *sql.Tx) error {
		return errors.Join(r.record(tx), also(tx))
	})
	if err == nil {
		r.catalog.remember(r.Added...)
	}
	return err
}

// check refuses what it can while nothing has changed yet.
func (r *revision) check(ctx context.Context) error {
	c := r.catalog
	var staying []Name
	for _, t := range r.before {
		staying = append(staying, t.Name)
	}
	if err := c.follow(ctx, staying, nil); err != nil {
		return err
	}
	view, err := c.View(ctx)
	if err != nil {
		return err
	}
	for _, t := range r.before {
		if !view.Holds(t) {
			return fmt.Errorf("table %q: %w", t.Name, ErrConflict)
		}
	}
	for from := range r.newNames() {
		if !c.external.CanRename() {
			return errRenameRefused(from, errors.New("the catalog does not offer renames"))
		}
	}
	if err := r.checkDropped(ctx); err != nil {
		return err
	}
	return inParallel(ctx, len(r.Added), func(ctx context.Context, i int) error {
		name := r.Added[i].Name
		if slices.Contains(staying, name) || slices.Contains(r.dropped, name) {
			return nil
		}
		entry, err := c.external.Lookup(ctx, external.Name(name))
		taken, isTaken := errors.AsType[*external.Taken](err)
		before := r.before[r.Added[i].ID()]
		switch {
		case isTaken && before != nil && taken.IsBy(external.Name(before.Name)):
			return nil // only the case of its name changes
		case isTaken:
			return pgerror.New(pgerror.DuplicateTable, "%v", err).WithHint("Choose another name.")
		case err == nil && entry.Location != "":
			return pgerror.New(pgerror.DuplicateTable, "the catalog already has a table %q", name).WithHint("Choose another name, or drop the table with the engine that made it.")
		case before != nil:
			return failureOf(before.Name, err, c.probeLoad)
		default:
			return failureOf(name, err, c.probeLoad)
		}
	})
}

// checkDropped keeps the caller from deleting the files of a table that lives on under another name.
func (r *revision) checkDropped(ctx context.Context) error {
	c := r.catalog
	gone := make([]Name, len(r.Removed))
	err := inParallel(ctx, len(r.Removed), func(ctx context.Context, i int) error {
		t := r.Removed[i]
		if r.before[t.ID()] != nil {
			return nil
		}
		entry, err := c.external.Load(ctx, external.Name(t.Name))
		if entry.Location == "" || tableFolder(entry.Location) != tableFolder(t.metadataLocation) {
			gone[i] = t.Name
		}
		return err
	})
	if gone = slices.DeleteFunc(gone, func(name Name) bool { return name == Name{} }); err != nil || len(gone) == 0 {
		return err
	}
	if err := c.follow(ctx, gone, nil); err != nil {
		return err
	}
	return pgerror.New(pgerror.UndefinedTable, "table %q was dropped or renamed by another program", gone[0]).WithHint("Serac has now let it go, and left its files.")
}

// send replaces the added versions by those that the catalog makes of them.
func (r *revision) send(ctx context.Context) error {
	c, steps := r.catalog, make([]step, len(r.Added))
	for i, t := range r.Added {
		if steps[i].now = r.before[t.ID()]; steps[i].now != nil && steps[i].now.metadataLocation != t.metadataLocation {
			steps[i].next = t
		}
	}
	err := c.takeSteps(ctx, steps)
	if err == nil {
		err = r.drop(ctx)
	}
	if err == nil {
		err = r.rename(ctx)
	}
	made := make([]Name, len(r.Added))
	if err == nil {
		err = inParallel(ctx, len(r.Added), func(_ context.Context, i int) (err error) {
			if t := r.Added[i]; steps[i].now == nil {
				r.Added[i], made[i], err = r.create(context.WithoutCancel(ctx), t)
			} else if r.Added[i] = steps[i].now; t.Name != steps[i].now.Name {
				r.Added[i] = steps[i].now.Renamed(t.Name)
			}
			return err
		})
	}
	r.created = slices.DeleteFunc(made, func(name Name) bool { return name == Name{} })
	return err
}

// drop spares a table that another engine has put in the place of the one that is meant.
func (r *revision) drop(ctx context.Context) error {
	c := r.catalog
	view, err := c.View(ctx)
	for i := 0; i < len(r.dropped) && err == nil; i++ {
		name := r.dropped[i]
		var entry external.Entry
		if entry, err = c.external.Load(ctx, external.Name(name)); err == nil && entry.Location != "" && tableFolder(entry.Location) == tableFolder(view.locations[name]) {
			err = c.external.Drop(ctx, external.Name(name))
		}
	}
	return err
}

func (r *revision) create(ctx context.Context, t *Table) (_ *Table, made Name, _ error) {
	entry, err := r.catalog.external.Create(ctx, external.Name(t.Name), t.external())
	// The catalog has just answered a question about the name, so it is this table that it refuses.
	if IsCatalogRefusal(err) {
		return t, Name{}, &TableError{t.Name, err}
	}
	if err != nil {
		return t, Name{}, fmt.Errorf("create table %q: %w", t.Name, err)
	}
	version, err := r.catalog.versionOf(ctx, t.Name, entry, t)
	if err != nil {
		return t, t.Name, err
	}
	if version.metadata.Location() != t.metadata.Location() {
		r.catalog.Warehouse.Purge(ctx, []*Table{t})
	}
	return version, t.Name, nil
}

// newNames are by the old ones.
func (r *revision) newNames() map[Name]Name {
	names := map[Name]Name{}
	for _, t := range r.Added {
		if before := r.before[t.ID()]; before != nil && before.Name != t.Name {
			names[before.Name] = t.Name
		}
	}
	return names
}

// onlyRenames reports whether the revision has no files of its own, and drops nothing.
func (r *revision) onlyRenames() bool {
	isNewVersion := func(t *Table) bool {
		return r.before[t.ID()] == nil || r.before[t.ID()].metadataLocation != t.metadataLocation
	}
	return len(r.dropped) == 0 && !slices.ContainsFunc(r.Added, isNewVersion)
}

// unchanged is the failure of a revision that has left the catalog as it was.
type unchanged struct{ error }

// errRenameRefused is for a revision of which nothing stands.
func errRenameRefused(name Name, cause error) error {
	return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "table %q cannot be renamed: %v", name, cause).
		WithHint("Keep its name, or make a new table under the other one.")
}

// rename frees each name before it is taken. Tables that swap their names go by way of a third.
func (r *revision) rename(ctx context.Context) error {
	wanted := r.newNames()
	for len(wanted) > 0 {
		var from, to Name
		for from, to = range wanted {
			if _, taken := wanted[to]; !taken {
				break
			}
		}
		if _, taken := wanted[to]; taken {
			aside := Name{from.Namespace, from.Table + "_serac_swap"}
			wanted[aside], to = to, aside
		}
		delete(wanted, from)
		err := r.catalog.external.Rename(ctx, external.Name(from), external.Name(to))
		if IsCatalogRefusal(err) {
			return r.undoRenames(ctx, from, err)
		}
		if err != nil {
			return named(from, err)
		}
		r.renamed = append(r.renamed, [2]Name{from, to})
	}
	return nil
}

// undoRenames follows the refusal of one, so that a replica and its change log keep matching names.
func (r *revision) undoRenames(ctx context.Context, refused Name, refusal error) error {
	for _, rename := range slices.Backward(r.renamed) {
		if err := r.catalog.external.Rename(ctx, external.Name(rename[1]), external.Name(rename[0])); err != nil {
			return &TableError{refused, errors.Join(refusal, named(rename[1], err))}
		}
	}
	if r.onlyRenames() {
		return unchanged{errRenameRefused(refused, refusal)}
	}
	return &TableError{refused, refusal}
}

func (r *revision) record(tx *sql.Tx) error {
	for _, name := range r.names {
		if err := r.catalog.record(tx, name, nil); err != nil {
			return err
		}
	}
	return errors.Join(setNamespaces(tx, r.Namespaces), insertTables(tx, r.Added))
}

// recover drops the tables that were made, and shows Serac what else has happened. Its error is no refusal,
// after which the caller would delete files that may be in use.
func (r *revision) recover(ctx context.Context, cause error) error {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	for _, name := range r.created {
		if err := r.catalog.external.Drop(ctx, external.Name(name)); err != nil {
			slog.Warn("could not drop the table of a command that has failed", "table", name.String(), "error", err)
		}
	}
	_ = r.catalog.follow(ctx, r.names, nil) // the next look at all tables does the same
	if IsCatalogRefusal(cause) {
		return cause
	}
	return fmt.Errorf("the catalog may have taken a part of the change: %v", cause) //nolint:errorlint // see above
}

// updateExternally commits a version that has no new files, so that a conflict can be tried again.
func (c *Catalog) updateExternally(ctx context.Context, t, next *Table) (*Table, error) {
	r := &revision{catalog: c, before: map[string]*Table{t.ID(): t}}
	steps := []step{{now: t, next: next}}
	err := c.ifExternal(ctx, []Name{t.Name}, func() error {
		if err := r.check(ctx); err != nil {
			return err
		}
		// Its version in memory may have columns that were never stored.
		view, err := c.View(ctx)
		if err == nil {
			steps[0].now, err = view.Table(ctx, t.Name)
		}
		if err == nil {
			err = c.takeSteps(ctx, steps)
		}
		if err != nil {
			return err
		}
		return catalogdb.Transact(context.WithoutCancel(ctx), c.db, func(tx *sql.Tx) error { return c.record(tx, t.Name, steps[0].now) })
	})
	if errors.Is(err, external.ErrConflict) {
		err = fmt.Errorf("%w: %w", ErrConflict, err)
	}
	return steps[0].now, err
}

// salvageExternally goes back to the external catalog's version if the one that was not yet published is lost.
func (c *Catalog) salvageExternally(ctx context.Context, name Name, distrust func(*sql.Tx) error) error {
	return c.ifExternal(ctx, []Name{name}, func() error {
		if err := c.follow(ctx, []Name{name}, nil); !IsLost(err) {
			return err
		}
		if err := catalogdb.Transact(ctx, c.db, func(tx *sql.Tx) error { return errors.Join(distrust(tx), removeName(tx, name)) }); err != nil {
			return err
		}
		return c.follow(ctx, []Name{name}, nil)
	})
}
