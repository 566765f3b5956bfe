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

// Difference is what lies between two fingerprints of a table.
type Difference struct {
	Outcome source.Outcome
	// Alteration is a sentence on what was done to the table, or "".
	Alteration string
	Truncate   ExpectedTruncate
}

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
// proved to affect only metadata.
//
// Each of the functions that it calls returns a sentence on the first difference of its kind, or "".
func Compare(before, now *Table) Difference {
	inPartitions, truncatedBy := partitionDifference(before, now)
	rewrite := cmp.Or(routeDifference(before, now), valueDifference(before, now),
		typeDifference(before, now), inPartitions)
	if rewrite != "" {
		return Difference{Outcome: source.Rewritten, Alteration: rewrite}
	}
	inStorage := storageDifference(before, now)
	d := Difference{
		Outcome: source.Same,
		Alteration: cmp.Or(nameDifference(before, now), columnDifference(before, now),
			keyDifference(before, now), inStorage),
		Truncate: ExpectedTruncate{XID: truncatedBy, Otherwise: partitionTruncated},
	}
	if inStorage != "" {
		d.Truncate = ExpectedTruncate{XID: now.Version, Otherwise: inStorage}
	}
	// A new enum label or another collation alters no value, yet queries on the replica have to know of it.
	sameForQueries := slices.EqualFunc(before.Columns, now.Columns, func(a, b Column) bool {
		return a.Postgres == b.Postgres
	})
	if d.Alteration != "" || d.Truncate.XID != 0 || !sameForQueries ||
		before.LastNumber != now.LastNumber || before.Routes.ArePartial() != now.Routes.ArePartial() {
		d.Outcome = source.Evolved
	}
	return d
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

// valueDifference finds a column whose stored values may not be what the source now shows.
func valueDifference(before, now *Table) string {
	for _, c := range now.Columns {
		i := before.Index(c.Number)
		switch {
		case i >= 0 && !before.Columns[i].widensTo(c):
			return fmt.Sprintf("Column %q has another type.", c.Name)
		case i >= 0:
		case c.HasMissing:
			return fmt.Sprintf("Column %q was added, and older rows show its default.", c.Name)
		case before.LastNumber == 0 || c.Number <= before.LastNumber:
			return fmt.Sprintf("Column %q has joined the publication.", c.Name)
		}
	}
	// The stream does not show the keys of a root's leaves, so it cannot follow a change of them.
	if before.Partitioned {
		return keyDifference(before, now)
	}
	return ""
}

// widensTo reports whether a change of type that rewrites nothing leaves every cell as it is.
func (c Column) widensTo(now Column) bool {
	isText := func(c Column) bool { return c.Resolved.OID == pgtype.TextOID || c.Resolved.OID == pgtype.VarcharOID }
	if c.Resolved.OID != now.Resolved.OID && (!isText(c) || !isText(now)) {
		return false
	}
	from := c.stored()
	to := now.stored()
	return from == to || from.Kind == row.Decimal && from.PromotesTo(to)
}

func keyDifference(before, now *Table) string {
	if !before.HasKeyOf(now) {
		return "Its replica identity changed."
	}
	return ""
}

// typeDifference finds an enum or a composite type whose values now print differently. New labels do not count, since
// no stored value has them, and nor do types that are no longer used.
func typeDifference(before, now *Table) string {
	for oid, labels := range now.Enums {
		for text, old := range before.Enums[oid] {
			if labels[text] != old {
				return fmt.Sprintf("The enum label %q was renamed.", text)
			}
		}
	}
	for oid, fields := range now.Composites {
		if old, used := before.Composites[oid]; used && old != fields {
			return "A composite type of one of its columns changed."
		}
	}
	return ""
}

func storageDifference(before, now *Table) string {
	altered := slices.ContainsFunc(before.Columns, func(c Column) bool {
		i := now.Index(c.Number)
		return i >= 0 && now.Columns[i].Version != c.Version
	})
	// Even VACUUM FULL stores a new column's default in the rows, and leaves no sign of it.
	mayHaveDefault := before.File != now.File && len(now.ColumnsNotIn(before)) > 0
	if mayHaveDefault || mayBeRewritten(before.Storage, now.Storage, !altered) {
		return "It was rewritten, which may have changed its values."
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

const (
	partitionTruncated = "A partition may have been truncated by itself."
	partitionRewritten = "A partition was rewritten, which may have changed its values."
)

// partitionDifference says what may have changed the rows under a root without a trace in the stream. If only a
// TRUNCATE of the root by a certain transaction would explain the leaves' new files, it returns that transaction.
func partitionDifference(before, now *Table) (difference string, truncatedBy uint32) {
	// Whoever withholds truncates wants the replica's rows to outlast their partitions.
	keepsRows := !now.Routes.Publishes(catalog.Truncate)
	for oid, p := range now.Partitions {
		old, known := before.Partitions[oid]
		if !known && p.Leaf {
			old.File = oid // a table's first file has the number of its OID
		}
		switch {
		case !known && !p.JoinedEmpty, known && old.AttachedBy != p.AttachedBy:
			return "A partition was attached.", 0
		case old.File == p.File:
		case known && mayBeRewritten(old.Storage, p.Storage, old.ColumnVersions == p.ColumnVersions):
			return partitionRewritten, 0
		case keepsRows && (!known || len(now.ColumnsNotIn(before)) > 0):
			return partitionRewritten, 0
		case keepsRows:
		case truncatedBy != 0 && truncatedBy != p.Version:
			return partitionTruncated, 0
		default:
			truncatedBy = p.Version
		}
	}
	for oid := range before.Partitions {
		if _, exists := now.Partitions[oid]; !exists && !keepsRows {
			return "A partition was detached or dropped.", 0
		}
	}
	return "", truncatedBy
}
