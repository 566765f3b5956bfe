package claim

import (
	"context"
	"slices"

	"serac/iceberg"
	"serac/iceberg/layout"
	"serac/internal/pgerror"
	"serac/replication/internal/changelog"
	"serac/replication/internal/fault"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
)

// CheckPartitioning refuses a partitioning by which a subscription's change log would no longer have whole days to
// drop.
func (r *Registry) CheckPartitioning(ctx context.Context, name iceberg.Name, fields layout.Fields) error {
	if _, isLog, err := r.FeedOf(ctx, name); !isLog {
		return err
	}
	return changelog.CheckPartitioning(name, fields)
}

// prepareChangeLogs returns the logs that have to be made for some tables, whose targets it is given. It refuses a
// table that cannot have one, also beside the subscription's others.
func (r *Registry) prepareChangeLogs(
	ctx context.Context,
	definition subscription.Definition,
	tables []subscription.Table,
	targets []*target.Target,
	others []subscription.Table,
) (missing []*iceberg.Table, err error) {
	replicas := map[iceberg.Name]bool{}
	for _, t := range slices.Concat(tables, others) {
		replicas[t.Target] = true
	}
	for name := range replicas {
		if replicas[name.ChangeLog()] {
			return nil, pgerror.New(pgerror.DuplicateTable, "table %q would be both a replica and the change log of %q",
				name.ChangeLog(), name).
				WithHint("Leave one of the two out of the publication, or set change_log = false.")
		}
	}
	var names []iceberg.Name
	for _, t := range tables {
		names = append(names, t.Target.ChangeLog())
	}
	logs, err := r.storage.Host.Targets(ctx, definition.Writer(), names)
	if err != nil {
		return nil, err
	}
	for i, replica := range targets {
		if replica == nil {
			continue // the worker reports that
		}
		if err := changelog.Check(replica, logs[i]); err != nil {
			return nil, err
		}
		if logs[i] != nil {
			continue
		}
		log, err := changelog.NewTable(r.storage.Catalog.Warehouse, replica)
		if err != nil {
			return nil, err
		}
		missing = append(missing, log)
	}
	return missing, nil
}

// CheckChangeLogs refuses to turn change_log on for a subscription whose tables cannot have one. The worker makes them.
func (r *Registry) CheckChangeLogs(
	ctx context.Context, definition subscription.Definition, sub *subscription.Subscription,
) error {
	if sub.Options.ChangeLog || !definition.Options.ChangeLog {
		return nil
	}
	var names []iceberg.Name
	for _, t := range sub.Tables {
		names = append(names, t.Target)
	}
	targets, err := r.storage.Host.Targets(ctx, definition.Writer(), names)
	if err == nil {
		_, err = r.prepareChangeLogs(ctx, definition, sub.Tables, targets, nil)
	}
	return fault.OfWarehouse(ctx, err)
}
