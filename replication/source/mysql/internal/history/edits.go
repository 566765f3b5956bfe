package history

import (
	"fmt"
	"slices"
	"strings"

	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
)

// Targets reports whether an edit is to the table of a folded name.
func Targets(server *publisher.Server, edit statement.Edit, name statement.Name) bool {
	return server.FoldName(edit.Table) == name ||
		edit.Action == statement.DropDatabase && server.Fold(edit.Table.Database) == name.Database
}

// Redefines reports whether an edit to a table may change its rows, or what their events mean. A new index does not.
// Nor does a TRUNCATE count, since the stream passes it on as a change.
func Redefines(server *publisher.Server, edit statement.Edit, f *catalog.Fingerprint) bool {
	if edit.Action == statement.Alter {
		return len(edit.Columns) > 0 || edit.Cascades || dropsKey(edit, f) || shiftedColumn(server, edit, f) != ""
	}
	return edit.Action != statement.Truncate
}

// dropsKey also counts a primary key that was added after the fingerprint, since adding it may have replaced NULLs.
func dropsKey(edit statement.Edit, f *catalog.Fingerprint) bool {
	return slices.ContainsFunc(edit.Indexes, func(name string) bool {
		return strings.EqualFold(name, f.KeyName) || strings.EqualFold(name, "PRIMARY")
	})
}

// shiftedColumn returns a column whose values an ALTER may have changed by way of a time zone, or "". An ALTER that
// copies its table stores each row anew in the session's zone, and logs none of them.
func shiftedColumn(server *publisher.Server, edit statement.Edit, f *catalog.Fingerprint) string {
	if edit.InPlace {
		return ""
	}
	for _, c := range f.Columns {
		shifts := server.ShiftsTimestamps && c.Type.Name == "timestamp" || c.Generated != "" && usesZone(c, f.Columns)
		if shifts && !c.Virtual {
			return c.Name
		}
	}
	return ""
}

func shiftedReason(column string) string {
	const reason = "It was altered without ALGORITHM = INSTANT or INPLACE, so a time zone may have changed column %q."
	return fmt.Sprintf(reason, column)
}

// usesZone reports whether a generated column's value may depend on the session's time zone.
func usesZone(generated catalog.Column, columns []catalog.Column) bool {
	uses := func(word string) bool {
		return strings.Contains(strings.ToLower(generated.Generated), strings.ToLower(word))
	}
	// A virtual column counts, since it may in turn be computed from a TIMESTAMP.
	return generated.Type.Name == "timestamp" || uses("unix_timestamp(") || uses("from_unixtime(") ||
		slices.ContainsFunc(columns, func(from catalog.Column) bool {
			return (from.Type.Name == "timestamp" || from.Virtual) && uses(client.QuoteName(from.Name))
		})
}
