package replication

import (
	"context"
	"errors"
	"slices"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// followCatalog has an external catalog take all that the subscription has committed, before the source may forget it.
func (w *worker) followCatalog(ctx context.Context, sub *subscription.Subscription) error {
	catalog := w.storage.Catalog
	if !catalog.IsExternal() {
		return nil
	}
	if err := w.publishCommits(ctx, sub); err != nil {
		return err
	}
	view, err := catalog.State(ctx)
	for i := 0; i < len(sub.Tables) && err == nil; i++ {
		if t := sub.Tables[i]; t.State == subscription.Ready && view.Has(t.Target) {
			// The session reports a table that cannot be loaded.
			if version, _ := view.Table(ctx, t.Target); version != nil && isAhead(version, sub) {
				return &source.Gap{Report: pgerror.New(pgerror.ObjectNotInPrerequisiteState, "table %q is ahead of its subscription", t.Target).
					WithDetail("catalog.db is from a backup, or another server has a copy of it.").WithHint(source.CopyAgain)}
			}
		}
	}
	return err
}

func isAhead(version *iceberg.Table, sub *subscription.Subscription) bool {
	return version.Property(subscription.IDProperty) == sub.ID && source.Position(version.Property(subscription.PositionProperty)) > sub.Checkpoint.Position
}

// publishCommits stops each table that the catalog refuses by itself, and goes on with the others.
func (w *worker) publishCommits(ctx context.Context, sub *subscription.Subscription) error {
	catalog := w.storage.Catalog
	// These have the side tables too.
	names, err := catalog.Unpublished(ctx, func(t *iceberg.Table) bool { return t.Property(subscription.IDProperty) == sub.ID })
	if err != nil {
		return err
	}
	for _, t := range sub.Tables {
		if !slices.Contains(names, t.Target) {
			names = append(names, t.Target)
		}
	}
	for {
		err := catalog.Follow(ctx, names...)
		failure, isOneTable := errors.AsType[*iceberg.TableError](err)
		if !isOneTable || !slices.Contains(names, failure.Name) {
			return err
		}
		names = slices.DeleteFunc(names, func(name iceberg.Name) bool { return name == failure.Name })
		// A side table stops its replica when a batch writes to it.
		i := slices.IndexFunc(sub.Tables, func(t Table) bool { return t.Target == failure.Name })
		if i < 0 || sub.Tables[i].State == subscription.Stopped {
			continue
		}
		t := &sub.Tables[i]
		t.Stop(errTableFault(t.Target, failure))
		if err := w.save(ctx, sub, *t); err != nil {
			return err
		}
	}
}
