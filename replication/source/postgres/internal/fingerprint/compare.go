package fingerprint

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
)

// Difference is what lies between two fingerprints of a table. Its first fields are those of source.TableDiff.
type Difference struct {
	Outcome    source.Outcome
	Alteration string
	Migration  source.Migration
	Rewrote    []int
	Suspicion  Suspicion
	Truncate   ExpectedTruncate
	// Derived is set as far as it is known, whatever the outcome.
	Derived Derived
}

// IsHarmless reports whether nothing has changed, or only what raises a suspicion.
func (d Difference) IsHarmless() bool { return d.Outcome == source.Same || d.Suspicion.Alone }

// ExpectedTruncate says that the table's storage file has changed, which means either a TRUNCATE or a rewrite. It was
// a TRUNCATE only if the stream shows one, as the table's last change in that transaction. Otherwise the values may
// have changed.
type ExpectedTruncate struct {
	// XID is the transaction that made the new file, or 0 if no TRUNCATE is expected.
	XID uint32
	// Otherwise is the alteration to report if the stream does not show it.
	Otherwise string
}

// Compare returns how a table has changed between two fingerprints. A change counts as a rewrite unless it can be
// proved to affect only metadata, or a migration is proved to account for it.
//
// Each of the functions that it calls returns a sentence on the first difference of its kind, or "".
func Compare(before, now *Table) Difference {
	partitions := comparePartitions(before, now)
	renames, inLabels := renamedLabels(before, now)
	d := Difference{Derived: Derived{Defaults: constantDefaults(before, now), Renames: renames}}
	beyondColumns := cmp.Or(routeDifference(before, now), rootKeyDifference(before, now), inLabels,
		compositeDifference(before, now), partitions.unbounded)
	inColumns := cmp.Or(valueDifference(before, now, d.Derived.Defaults), rewriteDifference(before, now, partitions))
	inStorage := storageDifference(before, now)
	if cmp.Or(inColumns, inStorage) != "" && cmp.Or(beyondColumns, partitions.alteration) == "" && renames == nil {
		d.Rewrote = changedColumns(before, now)
	}
	if rewrite := cmp.Or(routeDifference(before, now), inColumns, beyondColumns); rewrite != "" {
		d.Outcome = source.Rewritten
		d.Alteration = rewrite
		return d
	}

	d.Truncate = ExpectedTruncate{XID: partitions.truncatedBy, Otherwise: partitionTruncated}
	if inStorage != "" {
		d.Truncate = ExpectedTruncate{XID: now.Version, Otherwise: inStorage}
	}
	d.Suspicion = suspect(before, now, renames, partitions)
	if migration := cmp.Or(d.Derived.sentence(now), partitions.alteration); migration != "" {
		d.Outcome = source.Migrated
		d.Alteration = migration
		d.Migration = source.Migration{
			Defaults: d.Derived.Defaults,
			Labels:   labelsByColumn(now, renames),
			Emptied:  partitions.emptied,
			Refilled: partitions.refilled,
		}
		return d
	}

	d.Alteration = cmp.Or(nameDifference(before, now), columnDifference(before, now),
		keyDifference(before, now), inStorage)
	switch {
	case d.Alteration != "", d.Truncate.XID != 0, !isDescribedAlike(before, now):
		d.Outcome = source.Evolved
	// The new fingerprint has to be saved at the review's position, or the suspicion would be raised again.
	case d.Suspicion.Event != "":
		d.Outcome = source.Evolved
		d.Suspicion.Alone = true
	}
	return d
}

// isDescribedAlike looks for what alters no value, and yet has to be saved. Queries on the replica have to know of a
// new enum label or another collation.
func isDescribedAlike(before, now *Table) bool {
	sameForQueries := slices.EqualFunc(before.Columns, now.Columns, func(a, b Column) bool {
		return a.Postgres == b.Postgres
	})
	return sameForQueries && before.LastNumber == now.LastNumber &&
		before.Routes.ArePartial() == now.Routes.ArePartial()
}

// MayHaveOtherValues reports whether a table that is no longer published shows a trace of a change to its values.
// A new file alone is none, since a table also leaves a publication by becoming UNLOGGED.
func MayHaveOtherValues(before, now *Table) bool {
	partitions := comparePartitions(before, now)
	renames, inLabels := renamedLabels(before, now)
	return before.File != now.File && hasAlteredColumn(before, now) ||
		renames != nil || partitions.rewritten ||
		cmp.Or(inLabels, compositeDifference(before, now), partitions.alteration, partitions.unbounded) != ""
}

func routeDifference(before, now *Table) string {
	if !before.Routes.ContinueAs(now.Routes) {
		return "Its place in the publications, or their options, changed."
	}
	return ""
}

func nameDifference(before, now *Table) string {
	if before.Schema != now.Schema || before.Name != now.Name {
		return fmt.Sprintf("It was renamed to %q.", now.Label())
	}
	return ""
}

func columnDifference(before, now *Table) string {
	for _, old := range before.Columns {
		i := now.Index(old.Number)
		switch {
		case i < 0:
			return fmt.Sprintf("Column %q was dropped.", old.Name)
		case now.Columns[i].Name != old.Name:
			return fmt.Sprintf("Column %q was renamed to %q.", old.Name, now.Columns[i].Name)
		case !old.hasTypeOf(now.Columns[i]):
			return fmt.Sprintf("Column %q has another type.", old.Name)
		}
	}
	if added := now.ColumnsNotIn(before); len(added) > 0 {
		return fmt.Sprintf("Column %q was added.", added[0].Name)
	}
	return ""
}

func (c Column) hasTypeOf(other Column) bool {
	return c.Type == other.Type && c.Modifier == other.Modifier && c.Resolved == other.Resolved &&
		c.Postgres.Bare() == other.Postgres.Bare()
}

// valueDifference finds a column whose stored values may not be what the source now shows, and cannot be derived.
func valueDifference(before, now *Table, defaults map[int]row.Cell) string {
	for _, c := range now.Columns {
		i := before.Index(c.Number)
		switch {
		case i >= 0 && !before.Columns[i].widensTo(c):
			return fmt.Sprintf("Column %q has another type.", c.Name)
		case i >= 0:
		case before.LastNumber == 0 || c.Number <= before.LastNumber:
			return fmt.Sprintf("Column %q has joined the publication.", c.Name)
		case c.HasMissing && defaults[c.Number] == nil:
			return addedWithDefault(c)
		}
	}
	return ""
}

func addedWithDefault(c Column) string {
	return fmt.Sprintf("Column %q was added, and older rows show its default.", c.Name)
}

// rootKeyDifference exists since the stream does not show the keys of a root's leaves, and so cannot follow a change.
func rootKeyDifference(before, now *Table) string {
	if before.Partitioned {
		return keyDifference(before, now)
	}
	return ""
}

func (c Column) isText() bool {
	return c.Resolved.OID == pgtype.TextOID || c.Resolved.OID == pgtype.VarcharOID
}

// widensTo reports whether a change of type that rewrites nothing leaves every cell as it is.
func (c Column) widensTo(now Column) bool {
	if c.Resolved.OID != now.Resolved.OID && (!c.isText() || !now.isText()) {
		return false
	}
	from := c.Stored()
	to := now.Stored()
	return from == to || from.Kind == row.Decimal && from.PromotesTo(to)
}

func keyDifference(before, now *Table) string {
	if !before.HasKeyOf(now) {
		return "Its replica identity changed."
	}
	return ""
}

// compositeDifference finds a composite type whose values now print differently. Types that are no longer used do not
// count.
func compositeDifference(before, now *Table) string {
	for oid, fields := range now.Composites {
		if old, used := before.Composites[oid]; used && old != fields {
			return "A composite type of one of its columns changed."
		}
	}
	return ""
}

// changedColumns returns the numbers of the columns that are new, or whose row in pg_attribute is.
func changedColumns(before, now *Table) []int {
	var numbers []int
	for _, c := range now.Columns {
		i := before.Index(c.Number)
		if i < 0 || before.Columns[i].Version != c.Version || before.Columns[i].Resolved != c.Resolved {
			numbers = append(numbers, c.Number)
		}
	}
	return numbers
}

func hasAlteredColumn(before, now *Table) bool {
	return slices.ContainsFunc(changedColumns(before, now), func(number int) bool { return before.Index(number) >= 0 })
}

const tableRewritten = "It was rewritten, which may have changed its values."

// rewriteDifference finds a rewrite after which there has hardly been a TRUNCATE, so that none is waited for.
func rewriteDifference(before, now *Table, partitions partitionChanges) string {
	hasVolatileDefault := slices.ContainsFunc(now.ColumnsNotIn(before), func(c Column) bool {
		return c.hasDefault && !c.HasMissing && c.Version == now.Version
	})
	hasOtherToast := before.Toast != 0 && before.Toast != now.Toast && now.freshToast
	switch {
	case partitions.rewritten:
		return partitionRewritten
	case before.File != now.File && (hasOtherToast || now.Toast == 0 && hasVolatileDefault):
		return tableRewritten
	default:
		return ""
	}
}

// storageDifference finds a new file that may be from a rewrite.
func storageDifference(before, now *Table) string {
	// Even VACUUM FULL stores a new column's default in the rows, and leaves no sign of it.
	mayHaveDefault := before.File != now.File &&
		slices.ContainsFunc(now.ColumnsNotIn(before), func(c Column) bool { return !c.HasMissing })
	if mayHaveDefault || mayBeRewritten(before.Storage, now.Storage, !hasAlteredColumn(before, now)) {
		return tableRewritten
	}
	return ""
}

// mayBeRewritten tells TRUNCATE, VACUUM FULL and CLUSTER from a rewrite that may change values. Those three keep
// the TOAST table's OID and the columns' rows in pg_attribute; ALTER TABLE keeps neither.
func mayBeRewritten(before, now catalog.Storage, sameColumnVersions bool) bool {
	switch {
	case before.File == now.File:
		return false
	case now.Toast != 0:
		return before.Toast != now.Toast
	default:
		return !sameColumnVersions
	}
}
