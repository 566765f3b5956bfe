package worker

import (
	"context"
	"slices"

	"serac/replication/internal/requests"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// completeCommands does what commands have left to the worker: it finds a slot that was made elsewhere, and follows a
// new list of publications. It keeps sub up to date.
func (w *Worker) completeCommands(ctx context.Context, sub *subscription.Subscription) error {
	isJoining := func(t subscription.Table) bool { return t.AwaitsHandover }
	changed := !slices.Equal(sub.Streamed, sub.Publications) || slices.ContainsFunc(sub.Tables, isJoining)
	if sub.Checkpoint.Origin != "" && !changed {
		return nil
	}
	from, err := w.config.OpenSource(ctx, sub.Settings)
	if err != nil {
		return err
	}
	if sub.Checkpoint.Origin == "" {
		if sub.Checkpoint, err = source.Attach(ctx, from, sub.Checkpoint, sub.NeedsBacklog()); err != nil {
			return err
		}
		if err := w.config.Storage.Records.SaveHandover(ctx, sub); err != nil {
			return err
		}
	}
	if !changed {
		return nil
	}
	return w.handOver(ctx, sub, from)
}

// handOver turns to the new list of publications, from the first position at which the source can stream those.
// Postgres 14 to 17 fail on WAL that is older than a publication that the stream names.
func (w *Worker) handOver(ctx context.Context, sub *subscription.Subscription, from source.Source) error {
	handover, err := prepareHandover(ctx, sub, from)
	switch {
	case err != nil || handover.At <= sub.Checkpoint.Position:
	case sub.NeedsBacklog():
		err = w.catchUp(ctx, sub, handover.At)
	default:
		sub.Checkpoint, err = source.Attach(ctx, from, sub.Checkpoint, false)
	}
	if err != nil {
		return err
	}
	// The new publications may give the tables other rows.
	w.jobs.Syncs.Clear()
	w.jobs.Verifier.Clear()
	for i := range sub.Tables {
		t := &sub.Tables[i]
		t.AwaitsHandover = false
		described := &t.Source
		if t.Sync != nil {
			described = &t.Sync.Source
		}
		if *described, err = handover.Carry(*described); err != nil {
			return err
		}
	}
	sub.Streamed = handover.Publications
	return w.config.Storage.Records.SaveHandover(ctx, sub)
}

func prepareHandover(ctx context.Context, sub *subscription.Subscription, from source.Source) (source.Handover, error) {
	filtering, filters := from.(source.Filtering)
	if !filters {
		return source.Handover{
			Publications: sub.Publications,
			Carry:        func(t source.Table) (source.Table, error) { return t, nil },
		}, nil
	}
	var tables []source.Table
	for _, t := range sub.Tables {
		tables = append(tables, t.Described())
	}
	return filtering.Handover(ctx, sub.Streamed, tables)
}

// catchUp commits up to a position under the old publications. Callers of serac.sync wait for the next session.
func (w *Worker) catchUp(ctx context.Context, sub *subscription.Subscription, until source.Position) error {
	if err := w.replicate(ctx, sub, &requests.Queue{}, until); err != nil {
		return err
	}
	now, err := w.config.Storage.Records.Require(ctx, w.Name)
	if err != nil {
		return err
	}
	*sub = *now
	return nil
}
