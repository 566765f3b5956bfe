package history

import (
	"cmp"
	"fmt"
	"slices"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
)

// Compare says what has become of the table, given the result of Fingerprint. It says Evolved only if it can prove
// that the change was to metadata alone.
func (h *History) Compare(now *catalog.Fingerprint, keepDropped bool) (_ source.Outcome, alteration string) {
	unlogged := cmp.Or(h.Rewritten, h.valueDifference(now))
	if keepDropped {
		unlogged = cmp.Or(unlogged, h.droppedDifference(now))
	}
	switch {
	case unlogged != "":
		return source.Rewritten, unlogged
	case !slices.Equal(h.Before.KeyIDs(), now.KeyIDs()):
		return source.Rewritten, "Its key changed."
	case h.IsUnchanged() && h.Before.Equals(&now.Definition) && h.Before.Cascades == now.Cascades:
		return source.Same, ""
	default:
		return source.Evolved, shapeDifference(h.Before, now)
	}
}

// valueDifference finds a column whose older values may not be what the source now shows.
func (h *History) valueDifference(now *catalog.Fingerprint) string {
	// A stored generated column is computed anew when a type changes, and may then have other values.
	storesGenerated := slices.ContainsFunc(now.Columns, func(c catalog.Column) bool {
		return c.Generated != "" && !c.Virtual
	})
	latest := h.Latest()
	for i, c := range now.Columns {
		id := now.ColumnIDs[i]
		redefined := latest.Columns[latest.Index(c.Name)].Redefined
		before := h.Before.Column(id)
		switch {
		case c.Virtual && (before == nil || before.Virtual):
		case before == nil && (!c.Nullable || c.Generated != ""):
			return fmt.Sprintf("Column %q was added, and older rows show its default.", c.Name)
		case before == nil && id <= h.shiftedID && c.Type.Name == "timestamp":
			return shiftedReason(c.Name)
		case before == nil:
		case c.Generated != before.Generated || c.Virtual != before.Virtual || c.AutoIncrement && !before.AutoIncrement:
			return fmt.Sprintf("Column %q gets its values in another way.", c.Name)
		case c.Type != before.Type && (!redefined || storesGenerated), redefined && !before.Type.WidensTo(c.Type):
			return fmt.Sprintf("Column %q has another type.", c.Name)
		// Strict mode refuses to replace a NULL, except in a TIMESTAMP, which gets the current time.
		case before.Nullable && !c.Nullable && (!redefined || h.nonStrict[id] || c.Type.Name == "timestamp"):
			return fmt.Sprintf("Column %q was made NOT NULL, which may have changed its values.", c.Name)
		}
	}
	return ""
}

// droppedDifference finds a dropped column whose last values cannot be kept, since its last type is not known.
func (h *History) droppedDifference(now *catalog.Fingerprint) string {
	for _, version := range h.Versions {
		for _, c := range version.Columns {
			if c.Redefined && h.Before.Column(c.ID) != nil && now.Column(c.ID) == nil {
				return fmt.Sprintf("Column %q was redefined, and then dropped.", c.Name)
			}
		}
	}
	return ""
}

// shapeDifference words the first change that the replica's readers will see, or returns "".
func shapeDifference(was, now *catalog.Fingerprint) string {
	if was.Name != now.Name {
		return fmt.Sprintf("It was renamed to %q.", now.Name)
	}
	for i, before := range was.Columns {
		switch c := now.Column(was.ColumnIDs[i]); {
		case c == nil:
			return fmt.Sprintf("Column %q was dropped.", before.Name)
		case c.Name != before.Name:
			return fmt.Sprintf("Column %q was renamed to %q.", before.Name, c.Name)
		case c.Type != before.Type:
			return fmt.Sprintf("Column %q has another type.", before.Name)
		}
	}
	for i, c := range now.Columns {
		if was.Column(now.ColumnIDs[i]) == nil {
			return fmt.Sprintf("Column %q was added.", c.Name)
		}
	}
	return ""
}
