package history

import (
	"cmp"
	"fmt"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/statement"
)

// Compare says what has become of the table, given the result of Fingerprint. It says Evolved only if it can prove
// that the change was to metadata alone, and Migrated if Defaults and Removals account for the rest.
func (h *History) Compare(now *catalog.Fingerprint, keepDropped bool) (_ source.Outcome, alteration string) {
	unlogged := h.Rewritten
	for i := range now.Columns {
		unlogged = cmp.Or(unlogged, h.valueDifference(now, i))
	}
	unlogged = cmp.Or(unlogged, h.partitionDifference(now))
	if keepDropped {
		unlogged = cmp.Or(unlogged, h.droppedDifference(now))
	}
	switch {
	case unlogged != "":
		return source.Rewritten, unlogged
	case !slices.Equal(h.Before.KeyIDs(), now.KeyIDs()):
		return source.Rewritten, "Its key changed."
	case len(h.Removals()) > 0:
		return source.Migrated, partitionsReason
	case len(h.Defaults(now)) > 0:
		return source.Migrated, shapeDifference(h.Before, now)
	case h.IsUnchanged() && h.Before.Equals(&now.Definition) && h.Before.Cascades == now.Cascades:
		return source.Same, ""
	default:
		return source.Evolved, shapeDifference(h.Before, now)
	}
}

// Defaults returns, by their ids, the cells that the older rows are sure to have got in new columns, but for NULL.
func (h *History) Defaults(now *catalog.Fingerprint) (cells map[int]row.Cell) {
	for id := range h.filled {
		cell := h.defaultOf(now, id)
		if cell == nil {
			continue
		}
		if cells == nil {
			cells = map[int]row.Cell{}
		}
		cells[id] = cell
	}
	return cells
}

// defaultOf goes by the statement that has added a column, since the catalog only has the latest default.
func (h *History) defaultOf(now *catalog.Fingerprint, id int) row.Cell {
	c := now.Column(id)
	value := h.filled[id]
	if c == nil || c.Generated != "" || c.AutoIncrement || slices.Contains(h.rewrittenIDs, id) ||
		value.Form == statement.Implicit && c.Nullable {
		return nil
	}
	return c.Type.Constant(value)
}

// Rewrote returns the ids of the new and the altered columns of a Rewritten table, or nil if it has other changes too.
func (h *History) Rewrote(now *catalog.Fingerprint) (ids []int) {
	if h.rewrittenWhole || len(h.Removals()) > 0 || !slices.Equal(h.Before.KeyIDs(), now.KeyIDs()) {
		return nil
	}
	for i, c := range now.Columns {
		id := now.ColumnIDs[i]
		before := h.Before.Column(id)
		isAltered := before == nil || before.Type != c.Type || h.valueDifference(now, i) != ""
		if !c.Virtual && (isAltered || slices.Contains(h.rewrittenIDs, id)) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	// These may be computed from the others.
	for i, c := range now.Columns {
		if isStoredGenerated(c) && !slices.Contains(ids, now.ColumnIDs[i]) {
			ids = append(ids, now.ColumnIDs[i])
		}
	}
	return ids
}

func isStoredGenerated(c catalog.Column) bool { return c.Generated != "" && !c.Virtual }

// valueDifference says why the older values of a column may not be what the source now shows, or returns "".
func (h *History) valueDifference(now *catalog.Fingerprint, column int) string {
	c := now.Columns[column]
	id := now.ColumnIDs[column]
	latest := h.Latest()
	redefined := latest.Columns[latest.Index(c.Name)].Redefined
	_, isFilled := h.filled[id]
	switch before := h.Before.Column(id); {
	case c.Virtual && (before == nil || before.Virtual):
	case isFilled && h.defaultOf(now, id) != nil:
	case before == nil && (isFilled || !c.Nullable || c.Generated != ""):
		return fmt.Sprintf("Column %q was added, and older rows show its default.", c.Name)
	case before == nil && id <= h.shiftedID && c.Type.Name == "timestamp":
		return shiftedReason(c.Name)
	case before == nil:
	case c.Generated != before.Generated || c.Virtual != before.Virtual || c.AutoIncrement && !before.AutoIncrement:
		return fmt.Sprintf("Column %q gets its values in another way.", c.Name)
	// A stored generated column is computed anew when a type changes, and may then have other values.
	case c.Type != before.Type && (!redefined || slices.ContainsFunc(now.Columns, isStoredGenerated)),
		redefined && !before.Type.WidensTo(c.Type):
		return fmt.Sprintf("Column %q has another type.", c.Name)
	// Strict mode refuses to replace a NULL, except in a TIMESTAMP, which gets the current time.
	case before.Nullable && !c.Nullable && (!redefined || h.nonStrict[id] || c.Type.Name == "timestamp"):
		return fmt.Sprintf("Column %q was made NOT NULL, which may have changed its values.", c.Name)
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
