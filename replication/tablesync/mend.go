package tablesync

import (
	"context"
	"errors"
	"slices"

	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/replication/tablesync/internal/compare"
)

// mender makes a draft equal to its source, in some regions or in all.
type mender struct {
	*draft
	regions []source.Region
	// suspected has the numbers of the source's columns that have probably changed.
	suspected []int
	// stream takes the source's changes.
	stream replica.ApplyFunc
	// logs is set if the change log gets what the draft does.
	logs     bool
	repaired int64
}

// mend goes on from the replica's own rows.
func (j *syncJob) mend(ctx context.Context) (err error) {
	// Until then the catalog does not know of the sync.
	if _, err := j.commits.await(ctx, j.sync.From); err != nil {
		return err
	}
	m := &mender{draft: j.newDraft(), regions: j.sync.Refilled(), logs: true}
	defer m.discardOnError(ctx, &err)
	migration := j.sync.Migration
	compares := migration == nil || len(m.regions) > 0
	if compares && !j.columns.IsKeyed() {
		return cannotMend("it has no key")
	}
	j.progress.Begin(0, 0)
	// Only a replica that should have every row may take one from an update.
	m.stream = m.applyExactly
	if compares && !j.sync.Partial {
		m.stream = m.replay
		if err := j.recallTextKeys(ctx); err != nil {
			return err
		}
	}
	// The change log's positions never go back, so what comes before the held changes takes that of the first.
	start, err := j.held.Earliest(ctx, j.template.Source, j.sync.FirstAt())
	if err != nil {
		return err
	}
	if err := j.locally(ctx, func() error { return m.StartLog(ctx, start) }); err != nil {
		return err
	}
	if err := m.Use(ctx, m.stream, m.logs); err != nil {
		return err
	}
	if migration != nil {
		err = m.migrate(ctx, start)
	} else {
		err = m.playUntil(ctx, j.sync.From)
	}
	if err != nil {
		return err
	}
	if compares {
		if err := m.prepare(ctx); err != nil {
			return err
		}
		if err := m.compare(ctx); err != nil {
			return err
		}
	}
	j.progress.Finish()
	return m.conclude(ctx)
}

// prepare readies a draft that is at the sync's position for a comparison.
func (m *mender) prepare(ctx context.Context) error {
	j := m.job
	switch {
	case j.sync.Partial:
		m.stream = m.applyPartially
		return m.Use(ctx, m.stream, m.logs)
	case j.sync.Migration == nil:
		return j.locally(ctx, func() error { return m.deleteOutsideSpans(ctx) })
	default:
		return nil
	}
}

// deleteOutsideSpans removes the rows that have NULL for an integer of the key. No span has them, and no source.
func (m *mender) deleteOutsideSpans(ctx context.Context) error {
	columns := m.job.columns
	integers := slices.DeleteFunc(slices.Clone(columns.Key), func(number int) bool {
		kind := columns.Mapping.Shape.Columns[number].Type.Kind
		return kind != row.Int && kind != row.Long
	})
	if len(integers) == 0 {
		return nil
	}
	return m.DeleteIf(ctx, m.at, integers, func(cells []row.Cell) bool {
		hasNull := slices.ContainsFunc(integers, func(number int) bool { return cells[number].IsNull() })
		if hasNull {
			m.repaired++
		}
		return hasNull
	})
}

func (m *mender) conclude(ctx context.Context) error {
	j := m.job
	if j.sync.Migration != nil || j.sync.Partial {
		return m.finish(ctx, "migrated table")
	}
	if err := m.finish(ctx, "compared table with its source"); err != nil {
		return err
	}
	j.result.Compared = true
	j.result.Repaired = m.repaired
	return nil
}

// compare goes through the table stretch by stretch, while the draft keeps up with the stream.
func (m *mender) compare(ctx context.Context) error {
	j := m.job
	for _, id := range j.sync.Rewrote {
		if column := j.columns.ByID(id); column >= 0 {
			m.suspected = append(m.suspected, column)
		}
	}
	j.progress.Begin(0, 0)
	var rest subscription.Rest
	for wholeRows := false; ; {
		next, err := m.compareStretch(ctx, rest, wholeRows)
		switch {
		case errors.Is(err, compare.ErrKeyUnreadable) && !wholeRows:
			wholeRows = true
		case errors.Is(err, compare.ErrOvertaken):
		case isOutdated(err):
			rest = subscription.Rest{}
			if err := j.awaitCommit(ctx); err != nil {
				return err
			}
		case err != nil:
			return err
		case next.Range == "":
			return m.resolveDoubts(ctx)
		default:
			rest = next
		}
	}
}

func (m *mender) compareStretch(
	ctx context.Context, rest subscription.Rest, wholeRows bool,
) (next subscription.Rest, _ error) {
	j := m.job
	m.Watch(nil)
	if err := m.catchUp(ctx, ""); err != nil {
		return next, err
	}
	stretch := compare.Stretch{
		Source:        j.source,
		Replica:       m.Rows,
		Columns:       j.columns,
		Staging:       j.storage.Staging,
		Changed:       compare.NewChanged(j.columns),
		Reach:         m.catchUp,
		Local:         j.locally,
		Progress:      j.progress.AddRowsOf,
		Rest:          rest,
		Regions:       m.regions,
		Suspected:     m.suspected,
		OnlySuspected: j.sync.Partial && j.sync.Migration == nil,
		WholeRows:     wholeRows,
	}
	m.Watch(stretch.Changed.Note)
	result, err := stretch.Run(ctx)
	if err != nil {
		return next, err
	}
	defer result.Close()
	return result.Rest, j.locally(ctx, func() error { return m.repairAll(ctx, result, stretch.Changed) })
}

func (m *mender) repairAll(ctx context.Context, result *compare.Result, changed *compare.Changed) error {
	if err := m.Use(ctx, m.applyRepairs, m.logs); err != nil {
		return err
	}
	err := result.Each(func(d compare.Difference) error {
		for _, adjustment := range d.Adjusted.Cells(nil) {
			m.job.textKeys.note(adjustment.Value())
		}
		switch isChanged, inherits := changed.Has(d.Key); {
		case isChanged && m.job.textKeys.mayBeShared(d.KeyCells):
			return errSharedKey
		case inherits:
			return m.doubts.add(d.KeyCells, m.repairable())
		case isChanged:
			return nil
		default:
			return m.repair(ctx, d)
		}
	})
	if err != nil {
		return err
	}
	if err := m.Flush(ctx); err != nil {
		return err
	}
	return m.Use(ctx, m.stream, m.logs)
}

const errSharedKey = cannotMend("two of its rows may have the same key")

// applyRepairs is the replica.ApplyFunc for those. A key that one bucket has right may be in another once more.
func (m *mender) applyRepairs(ctx context.Context, repairs []source.Change) (destination.Missed, error) {
	missed, err := m.applyExactly(ctx, repairs)
	if errors.Is(err, destination.ErrDuplicateKey) || errors.Is(err, destination.ErrMissingRow) {
		return missed, errSharedKey
	}
	return missed, err
}

// repairable returns the numbers of the replica's columns that may be changed.
func (m *mender) repairable() (numbers []int) {
	j := m.job
	if !j.sync.Partial || j.sync.Migration != nil {
		return j.columns.Fed
	}
	for _, column := range m.suspected {
		numbers = append(numbers, j.columns.Fed[column])
	}
	return numbers
}

func (m *mender) repair(ctx context.Context, d compare.Difference) error {
	j := m.job
	if d.Doubled || d.Shared || j.columns.IsAdjusted(d.KeyCells) {
		return errSharedKey
	}
	switch {
	case !j.sync.Partial:
	case d.Repair.Operation == source.Delete:
		return nil
	case j.sync.Migration != nil:
	case d.Unread && d.Repair.Operation == source.Update && len(j.sync.Unsure) > 0:
		return &source.Stale{Tables: []string{j.template.Source.ID}, Reason: "A rewrite has changed more columns."}
	case m.hasSuspectedKey() && (d.Unread || d.Repair.Operation == source.Insert):
		return cannotMend("its key was rewritten, and its rows cannot be matched with the source's")
	case d.Repair.Operation == source.Insert || len(m.suspected) == 0:
		return nil
	default:
		d.Repair.New = keepOnly(d.Repair.New.Cells(nil), slices.Concat(j.columns.Key, m.repairable()))
	}
	m.repaired++
	return m.Repair(ctx, m.at, d.Repair, d.Adjusted)
}

func (m *mender) hasSuspectedKey() bool {
	return slices.ContainsFunc(m.suspected, func(column int) bool {
		return slices.Contains(m.job.columns.Source.Key, column)
	})
}
