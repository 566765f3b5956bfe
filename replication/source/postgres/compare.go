package postgres

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/row"
	"serac/replication/source"
)

// verdict is what lies between two fingerprints of a table.
type verdict struct {
	outcome    source.Outcome
	alteration string
	excuse
}

// excuse is a TRUNCATE that would explain a new file. The stream must show it, as the table's last change in its transaction.
type excuse struct {
	truncatedBy uint32
	// doubt is what remains otherwise.
	doubt string
}

// judge takes a change for one of metadata alone only if it can prove that.
func (f *fingerprint) judge(now *fingerprint) verdict {
	unseen, truncatedBy := f.partitionDifference(now)
	if unseen = cmp.Or(f.Places.difference(now.Places), f.valueDifference(now), f.spellingDifference(now), unseen); unseen != "" {
		return verdict{outcome: source.Rewritten, alteration: unseen}
	}
	v := verdict{source.Same, cmp.Or(f.nameDifference(now), f.columnDifference(now), f.keyDifference(now)), excuse{truncatedBy, leafTruncated}}
	if doubt := f.storageDifference(now); doubt != "" {
		v.alteration, v.excuse = cmp.Or(v.alteration, doubt), excuse{now.Version, doubt}
	}
	if v.alteration != "" || v.truncatedBy != 0 || f.Slots != now.Slots || f.Places.isPartial() != now.Places.isPartial() {
		v.outcome = source.Evolved
	}
	// A new enum label or another collation alters no value, yet queries on the replica have to know of it.
	if !slices.EqualFunc(f.Columns, now.Columns, func(a, b column) bool { return a.Shown == b.Shown }) {
		v.outcome = source.Evolved
	}
	return v
}

func (f *fingerprint) nameDifference(now *fingerprint) string {
	if f.Schema != now.Schema || f.Name != now.Name {
		return fmt.Sprintf("It was renamed to %q.", now.label())
	}
	return ""
}

func (f *fingerprint) columnDifference(now *fingerprint) string {
	for _, before := range f.Columns {
		switch i := now.index(before.Number); {
		case i < 0:
			return fmt.Sprintf("Column %q was dropped.", before.Name)
		case now.Columns[i].Name != before.Name:
			return fmt.Sprintf("Column %q was renamed to %q.", before.Name, now.Columns[i].Name)
		case !before.hasTypeOf(now.Columns[i]) || before.Shown.Bare() != now.Columns[i].Shown.Bare():
			return fmt.Sprintf("Column %q has another type.", before.Name)
		}
	}
	if added := f.added(now); len(added) > 0 {
		return fmt.Sprintf("Column %q was added.", added[0].Name)
	}
	return ""
}

func (c column) hasTypeOf(other column) bool {
	return c.Type == other.Type && c.Modifier == other.Modifier && c.Resolved == other.Resolved
}

// valueDifference finds a column whose stored values may not be what the source now shows.
func (f *fingerprint) valueDifference(now *fingerprint) string {
	for _, c := range now.Columns {
		switch i := f.index(c.Number); {
		case i >= 0 && !f.Columns[i].widensTo(c):
			return fmt.Sprintf("Column %q has another type.", c.Name)
		case i >= 0:
		case c.Filled:
			return fmt.Sprintf("Column %q was added, and older rows show its default.", c.Name)
		case f.Slots == 0 || c.Number <= f.Slots:
			return fmt.Sprintf("Column %q has joined the publication.", c.Name)
		}
	}
	if f.Partitioned && !f.hasKeyOf(now) {
		return "Its replica identity changed."
	}
	return ""
}

// widensTo reports whether a change of type that rewrites nothing leaves every cell as it is.
func (c column) widensTo(now column) bool {
	isText := func(c column) bool { return c.Resolved.OID == pgtype.TextOID || c.Resolved.OID == pgtype.VarcharOID }
	if c.Resolved.OID != now.Resolved.OID && (!isText(c) || !isText(now)) {
		return false
	}
	from, to := c.stored(), now.stored()
	return from == to || from.Kind == row.Decimal && from.PromotesTo(to)
}

func (f *fingerprint) hasKeyOf(now *fingerprint) bool {
	sameColumns := slices.EqualFunc(f.Key, now.Key, func(i, j int) bool { return f.Columns[i].Number == now.Columns[j].Number })
	return f.Whole == now.Whole && f.Constraint == now.Constraint && (f.Whole || sameColumns && f.Ambiguous == now.Ambiguous)
}

func (f *fingerprint) keyDifference(now *fingerprint) string {
	if !f.hasKeyOf(now) {
		return "Its replica identity changed."
	}
	return ""
}

// spellingDifference lets new enum labels pass, since no stored value has them, and types that are no longer used.
func (f *fingerprint) spellingDifference(now *fingerprint) string {
	for oid, labels := range now.Enums {
		for text, before := range f.Enums[oid] {
			if labels[text] != before {
				return fmt.Sprintf("The enum label %q was renamed.", text)
			}
		}
	}
	for oid, fields := range now.Composites {
		if before, used := f.Composites[oid]; used && before != fields {
			return "A composite type of one of its columns changed."
		}
	}
	return ""
}

func (f *fingerprint) storageDifference(now *fingerprint) string {
	// Even VACUUM FULL stores a new column's default in the rows, and leaves no sign of it.
	if f.File != now.File && len(f.added(now)) > 0 || f.mayBeRewritten(now.storage, !slices.ContainsFunc(f.Columns, func(c column) bool {
		i := now.index(c.Number)
		return i >= 0 && now.Columns[i].Version != c.Version
	})) {
		return "It was rewritten, which may have changed its values."
	}
	return ""
}

// mayBeRewritten tells TRUNCATE, VACUUM FULL and CLUSTER from a rewrite that may change values. Those three keep
// the TOAST table's OID and the columns' rows; ALTER TABLE keeps neither.
func (s storage) mayBeRewritten(now storage, sameColumns bool) bool {
	return s.File != now.File && (now.Toast != 0 && s.Toast != now.Toast || now.Toast == 0 && !sameColumns)
}
