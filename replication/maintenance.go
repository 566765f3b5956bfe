package replication

import (
	"cmp"
	"context"
	"slices"

	"serac/iceberg"
	"serac/iceberg/maintenance"
	"serac/internal/pgerror"
	"serac/replication/apply"
)

// Verdict is how one table compares with its source.
type Verdict = apply.Verdict

// Verify compares a subscription's tables with their source at one position, provided that permit agrees. A table
// that is left out or not following its source does not match, and has -1 rows on both sides.
func (l *Launcher) Verify(ctx context.Context, name string, permit func(Settings) error) ([]Verdict, error) {
	sub, err := l.storage.Records.Load(ctx, name)
	if sub == nil {
		return nil, cmp.Or(err, error(noSuchSubscription(name)))
	}
	if err := permit(sub.Settings); err != nil {
		return nil, err
	}
	var verification apply.Verification
	if err := l.ask(ctx, name, apply.SyncRequest{Verification: &verification}, func(pgerror.Severity, *pgerror.Error) {}); err != nil {
		return nil, err
	}
	sub, err = l.storage.Records.Load(ctx, name)
	if sub == nil {
		return verification.Tables, err
	}
	verdicts := verification.Tables
	for _, t := range sub.Tables {
		if !slices.ContainsFunc(verification.Tables, func(v Verdict) bool { return v.Target == t.Target }) {
			verdicts = append(verdicts, notCompared(t.Target))
		}
	}
	for _, t := range sub.LeftOut {
		verdicts = append(verdicts, notCompared(t.Target))
	}
	return verdicts, nil
}

func notCompared(target iceberg.Name) Verdict {
	return Verdict{Target: target, SourceRows: -1, ReplicaRows: -1}
}

// Vacuum has a table's subscription compact and sweep it now. It reports false if the table has none.
func (l *Launcher) Vacuum(ctx context.Context, table iceberg.Name, effort maintenance.Effort, notify pgerror.Notify) (subscribed bool, err error) {
	feed, _, err := l.feedOf(ctx, table)
	if feed == nil {
		return false, err
	}
	return true, l.ask(ctx, feed.Subscription, apply.SyncRequest{Vacuum: &apply.Vacuum{Target: table, Effort: effort}}, notify)
}
