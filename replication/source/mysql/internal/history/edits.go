package history

import (
	"fmt"
	"regexp"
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
		return len(edit.Columns) > 0 || edit.Cascades || edit.Partitions.ChangesRows() || dropsKey(edit, f) ||
			len(shiftedColumns(server, edit, f)) > 0
	}
	return edit.Action != statement.Truncate
}

// Outdates reports whether an edit calls for a new fingerprint. That has the bounds of the partitions too.
func Outdates(server *publisher.Server, edit statement.Edit, f *catalog.Fingerprint) bool {
	return Redefines(server, edit, f) || edit.Partitions.Verb != statement.KeepPartitions
}

// dropsKey also counts a primary key that was added after the fingerprint, since adding it may have replaced NULLs.
func dropsKey(edit statement.Edit, f *catalog.Fingerprint) bool {
	return slices.ContainsFunc(edit.Indexes, func(name string) bool {
		return strings.EqualFold(name, f.KeyName) || strings.EqualFold(name, "PRIMARY")
	})
}

// shiftedColumns returns the ids of those whose values an ALTER may have changed by way of a time zone. An ALTER that
// copies its table stores each row anew in the session's zone, and logs none of them.
func shiftedColumns(server *publisher.Server, edit statement.Edit, f *catalog.Fingerprint) (ids []int) {
	if edit.InPlace {
		return nil
	}
	movesTimestamps := shiftsTimestamps(server, edit)
	for i, c := range f.Columns {
		shifts := movesTimestamps && c.Type.Name == "timestamp" || c.Generated != "" && usesZone(c, f.Columns)
		if shifts && !c.Virtual {
			ids = append(ids, f.ColumnIDs[i])
		}
	}
	return ids
}

// steadyZone matches the zones that are sure to have no hour twice.
var steadyZone = regexp.MustCompile(`(?i)^([-+]\d+:\d+|(Etc/)?(UTC|GMT))$`)

// shiftsTimestamps reports whether an ALTER may have moved those in the hour that comes twice.
// See publisher.Server.ShiftsTimestamps, which is about the server's own zone.
func shiftsTimestamps(server *publisher.Server, edit statement.Edit) bool {
	zone := edit.Zone
	switch {
	case edit.InPlace || server.MariaDB:
		return false
	case server.ShiftsTimestamps:
		return true
	case zone == "" || strings.EqualFold(zone, server.Variables["time_zone"]):
		return false
	case zone == "SYSTEM":
		// This is an abbreviation, and London's is GMT in winter.
		return server.Variables["system_time_zone"] != "UTC"
	default:
		return !steadyZone.MatchString(zone)
	}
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
