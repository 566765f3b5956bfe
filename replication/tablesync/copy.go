package tablesync

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"serac/replication/destination"
	"serac/replication/internal/replica"
	"serac/replication/source"
)

// errNeedsSnapshot is the source's own reason for one.
const errNeedsSnapshot = cannotMend("its rows can move between chunks without a trace")

// copy replaces the replica's rows by the source's.
func (j *syncJob) copy(ctx context.Context) error {
	inChunks := j.columns.IsKeyed()
	for {
		into := &loads{template: j.template, rows: j.template.Version.NewLoad()}
		var err error
		if inChunks {
			err = j.copyChunks(ctx, into)
		} else {
			err = j.copySnapshot(ctx, into)
		}
		if err == nil {
			j.result.Parts = append(j.result.Parts, into.all()...)
			return j.mergeIntoOldRows(ctx)
		}

		switch cannot := cannotRepair(err); {
		case isOutdated(err), errors.Is(err, destination.ErrLoadLost), cannot && j.hasChunksInDoubt():
			slog.Info("a copy starts again", "subscription", j.name, "table", j.template.Target.String(), "cause", err)
		case cannot && inChunks:
			slog.Info("a table is copied under one snapshot", "subscription", j.name,
				"table", j.template.Target.String(), "cause", err)
			inChunks = false
		default:
			into.release(ctx)
			return err
		}
		if err := j.startOver(ctx, into); err != nil {
			return err
		}
	}
}

// isOutdated reports whether a table has to be planned again on the same reader. After a change of its definition, that
// is for the next session to say.
func isOutdated(err error) bool {
	return errors.Is(err, source.ErrSnapshotOutdated) && !errors.Is(err, source.ErrChanged)
}

// startOver gives up all that has been read. It then waits for a commit, which ends the job if the table has changed.
func (j *syncJob) startOver(ctx context.Context, read *loads) error {
	if len(j.saved) > 0 {
		if err := j.storage.Records.DeleteChunks(ctx, j.subscription, j.sync.ID, 0); err != nil {
			read.release(ctx)
			return err
		}
		j.saved = nil
	}
	for _, load := range read.all() {
		load.Abandon(ctx)
	}
	return j.awaitCommit(ctx)
}

// awaitCommit waits for one that includes all that the source has now.
func (j *syncJob) awaitCommit(ctx context.Context) error {
	position, err := j.source.Position(ctx)
	if err != nil {
		return err
	}
	_, err = j.commits.await(ctx, position)
	return err
}

// copyChunks reads the table chunk by chunk, and replays over that all changes that the chunks may or may not have seen.
func (j *syncJob) copyChunks(ctx context.Context, into *loads) (err error) {
	if err := j.readChunks(ctx, into); err != nil {
		return err
	}
	d := j.newDraft()
	defer d.discardOnError(ctx, &err)
	if err := d.Clear(ctx); err != nil {
		return err
	}
	if err := d.AddLoads(ctx, into.rows, into.adjusted); err != nil {
		return err
	}
	d.at = j.sync.From
	if j.hasChunksInDoubt() {
		d.at = min(d.at, j.saved[0].From)
	}
	if err := d.Use(ctx, d.replay, false); err != nil {
		return err
	}
	if err := d.catchUpWithReads(ctx); err != nil {
		return err
	}
	if j.hasChunksInDoubt() {
		err = (&mender{draft: d, stream: d.replay}).compare(ctx)
	} else {
		err = d.resolveDoubts(ctx)
	}
	if err != nil {
		return err
	}
	return d.finishCopy(ctx)
}

// hasChunksInDoubt reports whether any were saved before a migration, or are of an earlier run of the server. A reader
// may have asked for their position only after the restart, when the commits that they have seen were lost. The whole
// copy is then compared with its source.
func (j *syncJob) hasChunksInDoubt() bool {
	return slices.ContainsFunc(j.saved, func(chunks savedChunks) bool {
		return chunks.From != j.sync.From || chunks.Instance != j.instance
	})
}

// finishCopy gives the change log the changes that the copy includes, if it has the rows that those were made to. The
// copy's rows follow.
func (d *draft) finishCopy(ctx context.Context) error {
	if d.job.template.HasCurrentLog() {
		copied := d.at
		d.at = ""
		if err := d.LogOnly(ctx); err != nil {
			return err
		}
		if err := d.playUntil(ctx, copied); err != nil {
			return err
		}
	}
	return d.finish(ctx, "copied table")
}

// mergeIntoOldRows makes a copy's result one that adds to the rows that the replica had beforehand, if it keeps those.
func (j *syncJob) mergeIntoOldRows(ctx context.Context) (err error) {
	if !j.template.KeepsRows {
		return nil
	}
	copied := j.result
	d := j.newDraft()
	defer d.discardOnError(ctx, &err)
	d.at = copied.Position
	if err := j.locally(ctx, func() error { return d.merge(ctx, copied) }); err != nil {
		return err
	}
	j.result = nil
	if err := d.finish(ctx, j.outcome); err != nil {
		copied.Release(ctx, false)
		return err
	}
	j.result.Adjusted = copied.Adjusted
	j.result.Parts = append(j.result.Parts, copied.Parts...)
	return nil
}

func (d *draft) merge(ctx context.Context, copied *replica.Result) error {
	if err := d.StartLog(ctx, d.at); err != nil {
		return err
	}
	return d.Merge(ctx, d.at, copied.Rows)
}
