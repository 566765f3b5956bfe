package mysql

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
)

// origin is all that goes with a position. It is stored as JSON.
type origin struct {
	Server string `json:"server"`
	// Stamp is that of the position's file, or 0.
	Stamp uint32 `json:"stamp"`
	// GTIDs are those that the position includes, or nil if the server has none.
	GTIDs *string `json:"gtids,omitempty"`
	// Prepared is where the oldest XA transaction starts that has not ended.
	Prepared *binlog.Place `json:"prepared,omitempty"`
}

func (o origin) String() string {
	text, _ := json.Marshal(o) // it has only numbers and strings
	return string(text)
}

func (s *state) executedGTIDs(ctx context.Context, conn *connection) (mysql.GTIDSet, error) {
	if s.mariaDB {
		return s.readGTIDs(ctx, conn, "gtid_binlog_pos")
	}
	return s.readGTIDs(ctx, conn, "gtid_executed")
}

func (s *state) readGTIDs(ctx context.Context, conn *connection, variable string) (mysql.GTIDSet, error) {
	text, err := conn.first(ctx, "SELECT @@global."+variable)
	if err != nil {
		return nil, err
	}
	return s.parseGTIDs(text[0])
}

// present returns the end of the log. Its GTIDs are read first, and the stream adds those that came in between.
func (s *Server) present(ctx context.Context, conn *connection, at *state, earlier source.Checkpoint) (source.Checkpoint, error) {
	now := origin{Server: at.id}
	if at.hasGTIDs() {
		executed, err := at.executedGTIDs(ctx, conn)
		if err != nil {
			return earlier, err
		}
		now.GTIDs = new(executed.String())
	}
	head, err := conn.head(ctx)
	if err == nil {
		now.Stamp, err = s.stamp(ctx, at, head)
	}
	epoch, place := placeOf(earlier.Position)
	if head.Before(place) {
		epoch++
	}
	return source.Checkpoint{Origin: now.String(), Position: positionOf(epoch, head)}, err
}

// stamp returns that of a place's file. The nearer the place is to the end of the log, the less the server sends.
func (s *Server) stamp(ctx context.Context, at *state, place binlog.Place) (uint32, error) {
	const firstOffset = 4
	if place.Offset > math.MaxUint32 {
		place.Offset = firstOffset
	}
	d, err := s.startDump(ctx, at, dumpRequest{from: place, finite: true})
	if err != nil {
		return 0, err
	}
	defer d.close()
	return d.Stamp, nil
}

// course is how a checkpoint is reached on the server that answers now.
type course struct {
	epoch int64
	// place is zero if only the GTIDs lead there. Those are nil if only the place does.
	place    binlog.Place
	gtids    mysql.GTIDSet
	prepared *binlog.Place
}

// omission is a Gap if a server that has been followed keeps changes out of its log. Once that is mended, nothing would show it.
func (s *state) omission(from source.Checkpoint, databases []string) error {
	var was origin
	if json.Unmarshal([]byte(from.Origin), &was) != nil || was.Server != s.id {
		return nil //nolint:nilerr // findCourse tells of that
	}
	unlogged := slices.DeleteFunc(s.inspect(), func(f source.Finding) bool {
		return !slices.Contains([]string{"log_bin", "log_slave_updates", "log_replica_updates"}, f.Object)
	})
	for _, finding := range slices.Concat(unlogged, s.inspectFilters(databases)) {
		if finding.Refuses {
			gap := errGap("the publisher has kept changes out of its binary log")
			gap.Lasting, gap.Report.Detail, gap.Report.Hint = true, "Serac found that "+finding.Report.Message+".", finding.Report.Hint+" "+source.CopyAgain
			return gap
		}
	}
	return nil
}

func errReplacedLog() error {
	gap := errGap("the publisher's binary log is not the one that the subscription has followed")
	gap.Lasting, gap.Report.Detail = true, "It was reset, was restored from a backup, or has lost its end in a crash."
	return gap
}

// findCourse fails with a Gap where the server would pass one over: after a reset or a crash it gives the same places and
// GTIDs to other transactions.
func (s *Server) findCourse(ctx context.Context, conn *connection, at *state, from source.Checkpoint) (c course, err error) {
	var was origin
	if json.Unmarshal([]byte(from.Origin), &was) != nil {
		return c, errGap("the subscription has followed another kind of publisher")
	}
	if was.GTIDs != nil && at.hasGTIDs() {
		if c.gtids, err = at.parseGTIDs(*was.GTIDs); err != nil {
			return c, errGap("the subscription has followed another kind of publisher")
		}
	}
	epoch, place := placeOf(from.Position)
	if c.epoch = epoch; was.Server != at.id {
		c.epoch++
		return c, checkSuccessor(ctx, conn, at, c.gtids)
	}
	sizes, err := conn.logSizes(ctx)
	size, kept := sizes[place.File]
	stamp := was.Stamp
	if err == nil && kept && size >= place.Offset && was.Stamp != 0 {
		stamp, err = s.stamp(ctx, at, place)
	}
	switch {
	case err != nil:
		return c, err
	case at.log.Before(place), kept && size < place.Offset, stamp != was.Stamp:
		return c, errReplacedLog()
	case kept:
		c.place = place
	case c.gtids == nil:
		return c, errGap("the publisher has purged binary log file %d, which the subscription needs", place.File)
	}
	// Without its start, the commit of such a transaction has all tables copied again.
	if was.Prepared != nil && kept && sizes[was.Prepared.File] > 0 {
		c.prepared = was.Prepared
	}
	return c, nil
}

func checkSuccessor(ctx context.Context, conn *connection, at *state, known mysql.GTIDSet) error {
	if known == nil {
		gap := errGap("the publisher is another server than the one that the subscription has followed")
		gap.Report.Detail = "Only GTIDs lead from one to another."
		return gap
	}
	executed, err := at.executedGTIDs(ctx, conn)
	if err != nil || executed.Contain(known) {
		return err
	}
	gap := errGap("the publisher is another server, and lacks transactions that the subscription has")
	gap.Report.Detail = "If it is a replica that is catching up, replication goes on by itself."
	return laggingSuccessor{gap}
}

// laggingSuccessor is a gap that is worth retrying.
type laggingSuccessor struct{ *source.Gap }

func (l laggingSuccessor) Unwrap() error {
	return errors.Join(l.Gap, &source.Refusal{Report: l.Report})
}

// includes reports whether the checkpoint has a transaction. A successor's log may have such ones after others.
// MariaDB's log is read by GTID, which leaves those out.
func (c course) includes(at *state, gtid binlog.GTID) bool {
	if c.gtids == nil || gtid.Number == 0 || at.mariaDB {
		return false
	}
	one, err := at.parseGTIDs(gtid.Range(1))
	return err == nil && c.gtids.Contain(one)
}
