package replication

import (
	"context"
	"slices"

	"serac/iceberg"
	"serac/iceberg/layout"
	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/changelog"
	"serac/replication/internal/subscription"
)

// feedOf is Records.FeedOf, but gives a change log the feed of its replica. The log need not exist yet.
func (l *Launcher) feedOf(ctx context.Context, name iceberg.Name) (feed *subscription.Feed, isLog bool, err error) {
	records := l.storage.Records
	replica, mayBeLog := name.Logged()
	if feed, err = records.FeedOf(ctx, name); feed != nil || err != nil || !mayBeLog {
		return feed, false, err
	}
	if feed, err = records.FeedOf(ctx, replica); feed == nil || err != nil {
		return nil, false, err
	}
	sub, err := records.Load(ctx, feed.Subscription)
	if sub == nil || !sub.Options.ChangeLog {
		return nil, false, err
	}
	return feed, true, nil
}

// CheckPartitioning refuses terms by which a subscription's change log would no longer have whole days to drop.
func (l *Launcher) CheckPartitioning(ctx context.Context, name iceberg.Name, terms layout.Fields) error {
	if _, isLog, err := l.feedOf(ctx, name); !isLog {
		return err
	}
	return changelog.CheckPartitioning(name, terms)
}

// prepareChangeLogs refuses tables that cannot have one beside each other and some more, and returns those that have to be made.
func (l *Launcher) prepareChangeLogs(ctx context.Context, definition Definition, tables []Table, targets []*Target, others []Table) (missing []*iceberg.Table, err error) {
	replicas := map[iceberg.Name]bool{}
	for _, t := range slices.Concat(tables, others) {
		replicas[t.Target] = true
	}
	for name := range replicas {
		if replicas[name.ChangeLog()] {
			return nil, pgerror.New(pgerror.DuplicateTable, "table %q would be both a replica and the change log of %q", name.ChangeLog(), name).
				WithHint("Leave one of the two out of the publication, or set change_log = false.")
		}
	}
	var names []iceberg.Name
	for _, t := range tables {
		names = append(names, t.Target.ChangeLog())
	}
	logs, err := l.storage.Host.Targets(ctx, definition.Writer(), names)
	for i := 0; i < len(tables) && err == nil; i++ {
		replica := targets[i]
		if replica == nil {
			continue // the worker reports that
		}
		if err = apply.CheckChangeLog(tables[i].Target, replica.ID, replica.Columns, logs[i]); err == nil && logs[i] == nil {
			var log *iceberg.Table
			log, err = changelog.New(l.storage.Catalog.Warehouse, tables[i].Target, replica.ID, replica.Columns)
			missing = append(missing, log)
		}
	}
	return missing, err
}

// admitChangeLogs refuses to turn change_log on for a subscription whose tables cannot have one. The worker makes them.
func (l *Launcher) admitChangeLogs(ctx context.Context, definition Definition, sub *subscription.Subscription) error {
	if sub.Options.ChangeLog || !definition.Options.ChangeLog {
		return nil
	}
	var names []iceberg.Name
	for _, t := range sub.Tables {
		names = append(names, t.Target)
	}
	targets, err := l.storage.Host.Targets(ctx, definition.Writer(), names)
	if err == nil {
		_, err = l.prepareChangeLogs(ctx, definition, sub.Tables, targets, nil)
	}
	return warehouseError(ctx, err)
}
