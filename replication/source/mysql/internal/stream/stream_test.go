package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/checkpoint"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/mysqltest"
	"serac/replication/source/mysql/internal/mysqltest/subscribed"
	"serac/replication/source/mysql/internal/review"
)

// recorder is a sink that prints what it gets, and ends the stream at a position.
type recorder struct {
	until   source.Position
	stop    func()
	changes []string
}

func (r *recorder) Begin(context.Context, source.Transaction) error {
	r.changes = append(r.changes, "begin")
	return nil
}

func (r *recorder) Change(c source.Change) error {
	verb := []string{"insert", "update", "delete", "truncate", "skipped"}[c.Operation]
	r.changes = append(r.changes,
		fmt.Sprintf("%s (%s) (%s)", verb, mysqltest.PrintRow(c.OldKey), mysqltest.PrintRow(c.New)))
	return nil
}

func (r *recorder) Reach(at source.Position) {
	if at >= r.until {
		r.stop()
	}
}

func (r *recorder) NewSpool() source.Spool { return &spool{} }

type spool struct{ bytes.Buffer }

func (*spool) Spill() error { return nil }

func (*spool) Close() error { return nil }

// subscription is one to the table t (id, v) of a fake server.
type subscription struct {
	*mysqltest.Server
	t      *testing.T
	config source.Config
	start  *checkpoint.ResumePoint
	tables []source.Table
}

func subscribe(t *testing.T) *subscription {
	fake := mysqltest.Start(t)
	fake.Define("t", "id", "v")
	start, tables := subscribed.Now(t, fake)
	return &subscription{Server: fake, t: t, config: fake.Config(), start: start, tables: tables}
}

func (s *subscription) plan() *Plan {
	_, conn := s.Open()
	reviewed, err := review.Run(s.t.Context(), conn, s.start, s.config, s.tables)
	require.NoError(s.t, err)
	return NewPlan(s.start, s.config, reviewed, []source.Table{reviewed.Tables[0].Diff.Table})
}

// run returns the changes up to the end of the log, or up to an error.
func (s *subscription) run(p *Plan) ([]string, error) {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	log, err := dump.Open(ctx, s.start.Server, s.start.At, nil)
	require.NoError(s.t, err)
	defer log.Close()
	sink := &recorder{until: s.start.Position(s.LogEnd()), stop: cancel}
	err = p.Run(ctx, log, checkpoint.NewTracker(s.start), sink)
	if errors.Is(err, context.Canceled) {
		return sink.changes, nil
	}
	return sink.changes, err
}

func (s *subscription) requireChanges(wanted ...string) {
	changes, err := s.run(s.plan())
	require.NoError(s.t, err)
	require.Equal(s.t, wanted, changes)
}

func TestChangesComeInOrderWithTheOldKeyWhereItIsNeeded(t *testing.T) {
	s := subscribe(t)
	s.Define("other", "id")
	s.Commit(mysqltest.Insert, "other", []int32{9})
	s.Commit(mysqltest.Insert, "t", []int32{1, 10})
	s.Commit(mysqltest.Update, "t", []int32{1, 10}, []int32{1, 11}, []int32{1, 11}, []int32{2, 11})
	s.Commit(mysqltest.Delete, "t", []int32{2, 11})
	s.LogStatement("TRUNCATE t")
	s.requireChanges(
		"begin", "insert () (1,10)",
		"begin", "update () (1,11)", "update (1) (2,11)",
		"begin", "delete (2) ()",
		"begin", "truncate () ()",
	)
}

func TestOlderRowsComeInTheShapeThatTheReviewFound(t *testing.T) {
	s := subscribe(t)
	s.Commit(mysqltest.Insert, "t", []int32{1, 10})
	s.LogStatement("ALTER TABLE t RENAME COLUMN v TO old, ADD v int AFTER id")
	s.Define("t", "id", "v", "old")
	s.Commit(mysqltest.Insert, "t", []int32{2, 21, 20})
	s.requireChanges("begin", "insert () (1,NULL,10)", "begin", "insert () (2,21,20)")
}

func TestASkippedTransactionAndAChangeLogsDelete(t *testing.T) {
	s := subscribe(t)
	s.config.ChangeLog = true
	s.config.Skip = s.start.Position(s.LogEnd())
	s.Commit(mysqltest.Insert, "t", []int32{1, 10}, []int32{2, 20})
	s.Commit(mysqltest.Delete, "t", []int32{1, 10})
	s.requireChanges("begin", "skipped () ()", "begin", "delete (1) (1,10)")
}

func TestAnXATransactionCountsWhereItCommits(t *testing.T) {
	s := subscribe(t)
	for id, xid := range []string{"X'61',X'',1", "X'62',X'',1"} {
		s.LogEvent(replication.ANONYMOUS_GTID_EVENT, make([]byte, 25))
		s.LogStatement("XA START " + xid)
		s.LogRows(mysqltest.Insert, "t", []int32{int32(id), 10})
		s.LogStatement("XA END " + xid)
		s.LogEvent(replication.XA_PREPARE_LOG_EVENT, []byte{0})
	}
	s.Commit(mysqltest.Insert, "t", []int32{3, 30})
	s.LogStatement("XA ROLLBACK X'61',X'',1")
	s.LogStatement("XA COMMIT X'62',X'',1")
	s.requireChanges("begin", "insert () (3,30)", "begin", "insert () (1,10)")
}

func TestAStatementAfterTheReviewEndsTheStream(t *testing.T) {
	s := subscribe(t)
	plan := s.plan()
	s.LogStatement("ALTER TABLE t ADD INDEX (v)")
	s.Commit(mysqltest.Insert, "t", []int32{1, 10})
	s.LogStatement("ALTER TABLE t DROP v")
	changes, err := s.run(plan)
	require.ErrorIs(t, err, source.ErrChanged)
	require.Equal(t, []string{"begin", "insert () (1,10)"}, changes)
}

func TestWhatTheLogDoesNotAccountForMakesATableStale(t *testing.T) {
	for reason, write := range map[string]func(*subscription){
		"not in the row format": func(s *subscription) { s.LogStatement("UPDATE other SET v = 1") },
		"prepared before":       func(s *subscription) { s.LogStatement("XA COMMIT X'61',X'',1") },
		"other columns": func(s *subscription) {
			s.Define("t", "id", "w")
			s.Commit(mysqltest.Insert, "t", []int32{1, 10})
		},
	} {
		s := subscribe(t)
		plan := s.plan()
		write(s)
		_, err := s.run(plan)
		var stale *source.Stale
		require.ErrorAs(t, err, &stale, reason)
		require.Contains(t, stale.Reason, reason)
		require.Equal(t, []string{s.tables[0].ID}, stale.Tables)
	}
}

func TestATableInDoubtGetsPastWhatTheLogDoesNotAccountFor(t *testing.T) {
	s := subscribe(t)
	s.LogStatement("UPDATE other SET v = 1")
	s.LogStatement("XA COMMIT X'61',X'',1")
	s.Define("t", "id", "unlogged", "v")
	s.Commit(mysqltest.Insert, "t", []int32{1, 5, 10})
	s.Define("t", "id", "v")
	reviewed := s.plan().review
	shape := reviewed.Tables[0].Diff.Table
	shape.InDoubt = true
	plan := NewPlan(s.start, s.config, reviewed, []source.Table{shape})

	// From the review on, it is followed as strictly as any.
	s.Commit(mysqltest.Insert, "t", []int32{2, 20})
	s.LogStatement("UPDATE other SET v = 2")
	changes, err := s.run(plan)
	require.ErrorAs(t, err, new(*source.Stale))
	require.Equal(t, []string{"begin", "insert () (1,10)", "begin", "insert () (2,20)"}, changes)
}

type discard struct{ recorder }

func (*discard) Change(source.Change) error { return nil }

func TestARowCostsNoAllocation(t *testing.T) {
	s := subscribe(t)
	s.Commit(mysqltest.Update, "t", slices.Repeat([][]int32{{1, 10}, {1, 11}}, 100)...)
	d := s.plan().NewReplay(t.Context(), &discard{}, endStream)
	var rows binlog.Event
	err := dump.Scan(t.Context(), s.start.Server, s.start.At, s.LogEnd(),
		func(r *binlog.Reader, event *binlog.Event) error {
			if event.Kind == binlog.Rows {
				rows = *event
				rows.Body = bytes.Clone(event.Body)
			}
			return d.Visit(r, event)
		})
	require.NoError(t, err)
	require.NotNil(t, d.TableOf(&rows))
	require.Zero(t, testing.AllocsPerRun(100, func() { err = d.decode(&rows) }))
	require.NoError(t, err)
}
