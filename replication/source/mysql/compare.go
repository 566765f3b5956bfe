package mysql

import (
	"cmp"
	"fmt"
	"slices"

	"serac/replication/source"
)

// judge takes a change for one of metadata alone only if it can prove that.
func (t *trail) judge(now *fingerprint, keepDropped bool) (_ source.Outcome, alteration string) {
	if unseen := cmp.Or(t.rewritten, t.valueDifference(now), t.droppedDifference(now, keepDropped)); unseen != "" {
		return source.Rewritten, unseen
	}
	if !slices.Equal(t.before.keyIDs(), now.keyIDs()) {
		return source.Rewritten, "Its key changed."
	}
	if t.isCalm() && t.before.equals(&now.definition) && t.before.Cascades == now.Cascades {
		return source.Same, ""
	}
	return source.Evolved, t.before.shapeDifference(now)
}

// valueDifference finds a column whose older values may not be what the source now shows.
func (t *trail) valueDifference(now *fingerprint) string {
	generates := slices.ContainsFunc(now.Columns, func(c column) bool { return c.Generated != "" && !c.Virtual })
	for i, c := range now.Columns {
		id, fresh := now.ColumnIDs[i], t.last().columns[t.last().index(c.Name)].fresh
		before := t.before.column(id)
		switch {
		case c.Virtual && (before == nil || before.Virtual):
		case before == nil && (!c.Nullable || c.Generated != ""):
			return fmt.Sprintf("Column %q was added, and older rows show its default.", c.Name)
		case before == nil && id <= t.shiftedID && c.Type.Name == "timestamp":
			return shiftedReason(c.Name)
		case before == nil:
		case c.Generated != before.Generated || c.Virtual != before.Virtual || c.AutoIncrement && !before.AutoIncrement:
			return fmt.Sprintf("Column %q gets its values in another way.", c.Name)
		case c.Type != before.Type && (!fresh || generates), fresh && !before.Type.WidensTo(c.Type):
			return fmt.Sprintf("Column %q has another type.", c.Name)
		// Even strict mode gives a TIMESTAMP the present for NULL.
		case before.Nullable && !c.Nullable && (!fresh || t.lax[id] || c.Type.Name == "timestamp"):
			return fmt.Sprintf("Column %q was made NOT NULL, which may have changed its values.", c.Name)
		}
	}
	return ""
}

// droppedDifference finds a column whose last values are wanted, and whose last type is not known.
func (t *trail) droppedDifference(now *fingerprint, keepDropped bool) string {
	for i := 0; i < len(t.stages) && keepDropped; i++ {
		for _, c := range t.stages[i].columns {
			if c.fresh && t.before.column(c.id) != nil && now.column(c.id) == nil {
				return fmt.Sprintf("Column %q was redefined, and then dropped.", c.name)
			}
		}
	}
	return ""
}

func (f *fingerprint) shapeDifference(now *fingerprint) string {
	if f.Name != now.Name {
		return fmt.Sprintf("It was renamed to %q.", now.Name)
	}
	for i, before := range f.Columns {
		switch c := now.column(f.ColumnIDs[i]); {
		case c == nil:
			return fmt.Sprintf("Column %q was dropped.", before.Name)
		case c.Name != before.Name:
			return fmt.Sprintf("Column %q was renamed to %q.", before.Name, c.Name)
		case c.Type != before.Type:
			return fmt.Sprintf("Column %q has another type.", before.Name)
		}
	}
	for i, c := range now.Columns {
		if f.column(now.ColumnIDs[i]) == nil {
			return fmt.Sprintf("Column %q was added.", c.Name)
		}
	}
	return ""
}
