package tablesync

import (
	"context"

	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/tablesync/internal/reading"
)

// copySnapshot reads the table under one snapshot, whose position is exact. Nothing of it is saved along the way.
func (j *syncJob) copySnapshot(ctx context.Context, into *loads) (err error) {
	extent, err := j.source.Plan(ctx, source.ToCopy, nil)
	if err != nil {
		return err
	}
	var position source.Position
	err = j.snapshots.run(ctx, extent.Rows, func() (err error) {
		position, err = j.readSnapshot(ctx, into)
		return err
	})
	if err != nil {
		return err
	}
	j.progress.Finish()
	if err := j.locally(ctx, func() error { return into.finish(ctx) }); err != nil {
		return err
	}

	d := j.newDraft()
	defer d.discardOnError(ctx, &err)
	d.at = position
	if err := d.Clear(ctx); err != nil {
		return err
	}
	if err := d.AddLoads(ctx, into.rows, into.adjusted); err != nil {
		return err
	}
	return d.finishCopy(ctx)
}

func (j *syncJob) readSnapshot(ctx context.Context, into *loads) (source.Position, error) {
	var snapshot source.Snapshot
	err := holding(ctx, j.taking, func() error {
		return j.source.Ask(ctx, func(ctx context.Context) (err error) {
			snapshot, err = j.link.Snapshot(ctx, j.number, j.source.Waiting)
			return err
		})
	})
	if err != nil {
		return "", err
	}
	defer snapshot.Close()

	var parts []source.Part
	var rows int64
	err = j.source.Ask(ctx, func(ctx context.Context) (err error) {
		parts, rows, err = snapshot.Split(ctx, j.number, j.source.Connections())
		j.progress.Begin(rows, 0)
		return err
	})
	if err != nil {
		return "", err
	}
	// It goes before all large tables, so that its snapshot ends soon.
	rank := min(rows, reading.SmallTableRows+1)
	group, running := task.WithContext(ctx)
	group.SetLimit(j.source.Connections())
	for _, part := range parts {
		group.Go(func() error {
			return j.source.InTurn(running, rank, func() error { return j.readPart(ctx, running, part, into) })
		})
	}
	return snapshot.Position(), group.Wait()
}

// readPart gives its writer ctx, and the source running.
func (j *syncJob) readPart(ctx, running context.Context, part source.Part, into *loads) error {
	writer := into.newWriter(j.progress)
	err := j.source.ReadPart(running, part, func(change source.Change) error { return writer.write(ctx, change) })
	if err != nil {
		return err
	}
	return writer.close()
}
