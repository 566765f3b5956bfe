package mysql

// An ALTER that makes a copy of its table stores each row anew, in the session's time zone, and logs none of them.

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"serac/replication/source/mysql/internal/statement"
)

// shiftsTimestamps reports whether such a copy moves the TIMESTAMPs of an hour that the server's own zone has twice.
// It looks at this year's summer, and at one from before several countries gave up its time. MariaDB copies the stored value.
func (c *connection) shiftsTimestamps(ctx context.Context) (bool, error) {
	if c.mariaDB {
		return false, nil
	}
	shifts, err := c.first(ctx, `SELECT count(*) FROM (SELECT makedate(2010, 15) AS day UNION SELECT makedate(year(now()), 15)) winters
		WHERE convert_tz(day + INTERVAL 180 DAY, '+00:00', @@global.time_zone) <> convert_tz(day, '+00:00', @@global.time_zone) + INTERVAL 180 DAY`)
	return err == nil && shifts[0] != "0", err
}

// shiftedColumn returns one whose values an alteration may have changed in that way, or "".
func (s *state) shiftedColumn(edit statement.Edit, f *fingerprint) string {
	for _, c := range f.Columns {
		if !edit.InPlace && !c.Virtual && (s.shiftsTimestamps && c.Type.Name == "timestamp" || c.Generated != "" && f.usesZone(c)) {
			return c.Name
		}
	}
	return ""
}

func shiftedReason(column string) string {
	return fmt.Sprintf("It was altered without ALGORITHM = INSTANT or INPLACE, so a time zone may have changed column %q.", column)
}

func (d *definition) usesZone(generated column) bool {
	uses := func(word string) bool {
		return strings.Contains(strings.ToLower(generated.Generated), strings.ToLower(word))
	}
	// A virtual column may stand between it and a TIMESTAMP.
	return generated.Type.Name == "timestamp" || uses("unix_timestamp(") || uses("from_unixtime(") ||
		slices.ContainsFunc(d.Columns, func(from column) bool {
			return (from.Type.Name == "timestamp" || from.Virtual) && uses(quoteName(from.Name))
		})
}
