package replication

import (
	"cmp"
	"context"
	"slices"

	"serac/replication/apply"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// setCourse does what commands have left to the worker: it finds a slot that was made elsewhere, and follows a
// new list of publications. It keeps sub up to date.
func (w *worker) setCourse(ctx context.Context, sub *subscription.Subscription) error {
	isJoining := func(t subscription.Table) bool { return t.Joining }
	changed := !slices.Equal(sub.Followed, sub.Publications) || slices.ContainsFunc(sub.Tables, isJoining)
	if sub.Checkpoint.Origin != "" && !changed {
		return nil
	}
	from, err := w.openSource(ctx, sub.Settings)
	if err != nil {
		return err
	}
	if sub.Checkpoint.Origin == "" {
		if sub.Checkpoint, err = source.Attach(ctx, from, sub.Checkpoint, needsBacklog(sub)); err == nil {
			err = w.storage.Records.SaveCourse(ctx, sub)
		}
	}
	if err != nil || !changed {
		return err
	}
	return w.handOver(ctx, sub, from)
}

// needsBacklog reports whether any table depends on changes from before now. One that will be copied does not.
func needsBacklog(sub *subscription.Subscription) bool {
	return slices.ContainsFunc(sub.Tables, Table.IsLive)
}

// handOver turns to the new list of publications, from the first position at which the source can stream those.
func (w *worker) handOver(ctx context.Context, sub *subscription.Subscription, from source.Source) error {
	handover, err := prepareHandover(ctx, sub, from)
	switch {
	case err != nil || handover.At <= sub.Checkpoint.Position:
	case needsBacklog(sub):
		err = w.catchUp(ctx, sub, handover.At)
	default:
		sub.Checkpoint, err = source.Attach(ctx, from, sub.Checkpoint, false)
	}
	if err != nil {
		return err
	}
	w.copies.Clear() // the new publications may give their tables other changes
	for i := range sub.Tables {
		t := &sub.Tables[i]
		t.Joining = false
		if t.Source, err = handover.Carry(t.Source); err != nil {
			return err
		}
	}
	sub.Followed = handover.Publications
	return w.storage.Records.SaveCourse(ctx, sub)
}

func prepareHandover(ctx context.Context, sub *subscription.Subscription, from source.Source) (source.Handover, error) {
	filtering, filters := from.(source.Filtering)
	if !filters {
		return source.Handover{Publications: sub.Publications, Carry: func(t source.Table) (source.Table, error) { return t, nil }}, nil
	}
	var tables []source.Table
	for _, t := range sub.Tables {
		tables = append(tables, t.Source)
	}
	return filtering.Handover(ctx, sub.Followed, tables)
}

// catchUp commits up to a position under the old publications. Callers of serac.sync wait for the next session.
func (w *worker) catchUp(ctx context.Context, sub *subscription.Subscription, until source.Position) error {
	if err := w.replicate(ctx, sub, &apply.Syncs{}, until); err != nil {
		return err
	}
	now, err := w.storage.Records.Load(ctx, w.name)
	if now == nil {
		return cmp.Or(err, error(noSuchSubscription(w.name)))
	}
	*sub = *now
	return nil
}
