package worker

import (
	"context"
	"errors"
	"slices"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication/destination"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// syncExternalCatalog has an external catalog take all that the subscription has committed, before the source may
// forget it.
func (p *planner) syncExternalCatalog(ctx context.Context, sub *subscription.Subscription) error {
	tables := p.storage.Catalog
	if !tables.IsExternal() {
		return nil
	}
	if err := p.sendCommits(ctx, sub); err != nil {
		return err
	}
	state, err := tables.State(ctx)
	if err != nil {
		return err
	}
	for _, t := range sub.Tables {
		if !t.IsReady() || !state.Has(t.Target) {
			continue
		}
		version, _ := state.Table(ctx, t.Target) // the session reports a table that cannot be loaded
		if version != nil && isAhead(version, sub) {
			report := pgerror.New(pgerror.ObjectNotInPrerequisiteState,
				"table %q is ahead of its subscription", t.Target).
				WithDetail("catalog.db is from a backup, or another server has a copy of it.").
				WithHint(source.CopyAgain)
			return &source.Gap{Report: report}
		}
	}
	return nil
}

func isAhead(version *iceberg.Table, sub *subscription.Subscription) bool {
	return version.Property(destination.IDProperty) == sub.ID &&
		source.Position(version.Property(destination.PositionProperty)) > sub.Checkpoint.Position
}

// sendCommits stops each table that the catalog refuses by itself, and goes on with the others.
func (p *planner) sendCommits(ctx context.Context, sub *subscription.Subscription) error {
	tables := p.storage.Catalog
	// These have the side tables too.
	names, err := tables.Unsent(ctx, func(t *iceberg.Table) bool {
		return t.Property(destination.IDProperty) == sub.ID
	})
	if err != nil {
		return err
	}
	for _, t := range sub.Tables {
		if !slices.Contains(names, t.Target) {
			names = append(names, t.Target)
		}
	}
	for {
		err := tables.Follow(ctx, names...)
		failure, isOneTable := errors.AsType[*iceberg.TableError](err)
		if !isOneTable || !slices.Contains(names, failure.Name) {
			return err
		}
		names = slices.DeleteFunc(names, func(name iceberg.Name) bool { return name == failure.Name })
		// A side table stops its replica when a batch writes to it.
		i := slices.IndexFunc(sub.Tables, func(t subscription.Table) bool { return t.Target == failure.Name })
		if i < 0 || sub.Tables[i].State == subscription.Stopped {
			continue
		}
		t := &sub.Tables[i]
		t.Stop(errTableFault(t.Target, failure))
		if err := p.save(ctx, sub, *t); err != nil {
			return err
		}
	}
}
