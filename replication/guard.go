package replication

import (
	"context"

	"serac/iceberg"
	"serac/internal/pgerror"
)

// CheckWritable refuses a change to a table that a subscription feeds.
func (l *Launcher) CheckWritable(ctx context.Context, name iceberg.Name) error {
	feed, isLog, err := l.feedOf(ctx, name)
	if err != nil || feed == nil {
		return err
	}
	if isLog {
		return pgerror.New(pgerror.ObjectInUse, "cannot change table %q, which is a change log of subscription %q", name, feed.Subscription).
			WithHint("Set change_log_retention to drop its old days, or change_log = false to let it go.")
	}
	return pgerror.New(pgerror.ObjectInUse, "cannot change table %q, which subscription %q feeds", name, feed.Subscription).
		WithHint("Make the change on the publisher, or drop the subscription first.")
}

// NameOf returns "" if no subscription has the id.
func (l *Launcher) NameOf(ctx context.Context, id string) (string, error) {
	return l.storage.Records.NameOf(ctx, id)
}

// Guard runs a change to some names in the catalog, provided that no subscription has or takes them meanwhile.
func (l *Launcher) Guard(ctx context.Context, names []iceberg.Name, change func() error) error {
	ctx, unlock, err := l.lockTargets(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for _, name := range names {
		if err := l.CheckWritable(ctx, name); err != nil {
			return err
		}
	}
	return change()
}
