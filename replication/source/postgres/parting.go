package postgres

import (
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"

	"serac/replication/source"
)

// migration is a change that shows in a table's Relation messages, so that the stream's earlier changes can be told from
// its later ones. Those can be taken in the old columns, even if the table then needs a copy.
type migration struct {
	// reviewed has both fingerprints, and retires all dropped columns.
	reviewed
}

// migrationTo returns nil unless columns were added or retyped, and nothing may have changed rows unseen. A new file may
// hide an earlier rewrite, whose later changes the old rows must not take.
func (f *fingerprint) migrationTo(now *fingerprint) *migration {
	unseen, truncatedBy := f.partitionDifference(now)
	if unseen != "" || truncatedBy != 0 || f.mayBeRewritten(now.storage, false) ||
		f.Places.difference(now.Places) != "" || f.spellingDifference(now) != "" || f.Partitioned && !f.hasKeyOf(now) {
		return nil
	}
	shown := false
	for _, c := range now.Columns {
		switch i := f.index(c.Number); {
		case i < 0 || f.Columns[i].Type != c.Type || f.Columns[i].Modifier != c.Modifier:
			shown = true
		case f.Columns[i].Resolved != c.Resolved:
			return nil
		}
	}
	if !shown {
		return nil
	}
	return &migration{reviewed{before: f, now: now, retired: now.added(f)}}
}

// comesAfter reports whether a message has just the columns from before the migration.
func (m *migration) comesAfter(message *pglogrepl.RelationMessage, xid uint32) bool {
	if !m.before.hasColumnsOf(message) {
		return false
	}
	var targets []int
	for _, c := range m.candidates() {
		if c.before != nil {
			targets = append(targets, c.target)
		}
	}
	// A new column may have the name and type of a dropped one.
	return len(m.retired) == 0 || slices.Equal(targets, m.targetsOf(message.Columns, xid))
}

// parting is the table as it was before its migration, to be streamed up to a position.
func (t *reviewed) parting(table source.Table) *followed {
	former := &reviewed{TableDiff: source.TableDiff{Table: table, Outcome: source.Unpublished}, before: t.migration.before, now: t.migration.before}
	return &followed{reviewed: former, since: table.Since, until: table.Until, partsFor: t.migration, checked: *former}
}

// partAt takes the outcome of a change to a parting table. The first that is in doubt ends the table, before its transaction.
func (t *streamedTable) partAt(at source.Position, err error) error {
	stale, inDoubt := errors.AsType[*source.Stale](err)
	switch {
	case !inDoubt:
		t.takenAt = at
	case t.takenAt == at:
		stale.At = at
	default:
		t.until, err = at, nil
	}
	return err
}
