package replication

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// Resync starts a new copy of one of a subscription's targets, or of all if only is nil, provided that permit agrees.
// The name may lack its namespace.
func (l *Launcher) Resync(ctx context.Context, name string, only *iceberg.Name, notify pgerror.Notify, permit func(Settings) error) error {
	ctx, running, unlock, err := l.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	if running == nil {
		return noSuchSubscription(name)
	}
	if err := permit(running.Settings); err != nil {
		return err
	}
	if running.Enabled && running.Options.ChangeLog && !isCopying(running) {
		_ = l.askOnce(ctx, running, apply.SyncRequest{}, notify) // the log gets the changes that the copy would swallow, unless a fault is the reason for it
	}
	halted, lease, err := l.halt(ctx, running)
	if err != nil {
		return err
	}
	defer l.resume(ctx, running)
	defer lease.Release()
	ctx = halted
	sub, err := l.storage.Records.Load(ctx, name)
	if err == nil {
		err = l.markForCopy(ctx, sub, only)
	}
	if err == nil {
		err = l.mendSlot(ctx, sub, only, notify)
	}
	if err != nil {
		return err
	}
	// The slot may be a new one, so a cancel no longer counts.
	return l.storage.Records.Update(context.WithoutCancel(ctx), sub)
}

func (l *Launcher) markForCopy(ctx context.Context, sub *subscription.Subscription, only *iceberg.Name) error {
	var names []iceberg.Name
	// A salvaged table must not go on from its new version, even if the command then fails.
	var stops []func(*sql.Tx) error
	for i := range sub.Tables {
		if t := &sub.Tables[i]; only == nil || t.Target.Table == only.Table && cmp.Or(only.Namespace, t.Target.Namespace) == t.Target.Namespace {
			stopped := *t
			stopped.Stop(errLostFile(t.Target))
			stops = append(stops, func(tx *sql.Tx) error { return subscription.SaveTables(tx, sub.ID, []subscription.Table{stopped}) })
			t.NeedCopy()
			t.KeepsRows = false
			t.Layout = ""
			t.Source.Partial = sub.Options.LocalOnly
			names = append(names, t.Target)
		}
	}
	switch {
	case only != nil && names == nil:
		return pgerror.New(pgerror.UndefinedTable, "subscription %q has no table %q", sub.Name, strings.TrimPrefix(only.String(), ".")).
			WithHint("serac.tables lists those that it has. Put a name with capitals or dots in double quotes.")
	case only != nil && len(names) > 1:
		return pgerror.New(pgerror.AmbiguousAlias, "subscription %q has both %q and %q", sub.Name, names[0], names[1]).WithHint("Name the schema too.")
	}
	for i, name := range names {
		if err := l.storage.Catalog.Salvage(ctx, name, stops[i]); err != nil {
			return warehouseError(ctx, err)
		}
	}
	targets, err := l.storage.Host.Targets(ctx, sub.Writer(), names)
	for i := 0; i < len(targets) && err == nil; i++ {
		if targets[i] != nil {
			err = cmp.Or(targets[i].Authorize(ctx, replacing), l.storage.Catalog.Salvage(ctx, targets[i].Adjustments, stops[i]))
		}
	}
	return warehouseError(ctx, err)
}

// mendSlot makes a new slot if the old one has lost changes. That takes a copy of all tables.
func (l *Launcher) mendSlot(ctx context.Context, sub *subscription.Subscription, only *iceberg.Name, notify pgerror.Notify) error {
	from, err := l.openSource(ctx, sub.Settings)
	if err != nil || sub.Checkpoint.Origin == "" {
		return err
	}
	link, err := from.Connect(ctx, sub.Checkpoint)
	if err == nil {
		link.Close()
	}
	gap, _ := errors.AsType[*source.Gap](err)
	switch {
	case err != nil && gap == nil:
		return sourceError(ctx, err)
	case gap == nil && sub.Broken == nil && needsBacklog(sub):
		return nil
	case gap == nil && sub.Broken == nil:
		// No table needs what is waiting, and some of that may not be readable.
		sub.Checkpoint, err = source.Attach(ctx, from, sub.Checkpoint, false)
	case only != nil && len(sub.Tables) > 1:
		return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "subscription %q has lost changes, so all its tables need a copy", sub.Name).
			WithHint("Run serac.resync without a table.")
	default:
		err = l.startOver(ctx, sub, from, notify)
	}
	if err != nil {
		return sourceError(ctx, err)
	}
	return nil
}

// startOver finds the tables by name, since the source may be another server.
func (l *Launcher) startOver(ctx context.Context, sub *subscription.Subscription, from source.Source, notify pgerror.Notify) (err error) {
	if from, err = l.vacateSlot(ctx, sub, from, notify); err != nil {
		return err
	}
	var listing source.Listing
	// After a crash the new slot has the subscription's name, so the next resync or DROP SUBSCRIPTION finds it.
	if sub.Checkpoint, listing, err = from.Start(ctx, notify, func(source.Checkpoint) error { return nil }); err != nil {
		return err
	}
	sub.Broken, sub.Skip, sub.Followed = nil, "", listing.Publications
	for i := range sub.Tables {
		t := &sub.Tables[i]
		// An id from elsewhere must match no table or column here.
		t.Joining, t.Source.Since, t.Source.ID = false, "", ""
	}
	return nil
}
