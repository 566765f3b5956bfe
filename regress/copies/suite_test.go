package copies

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness/fixture"
	"serac/regress/harness/source"
)

// atOnce is how many cases run side by side, whatever -parallel says. They mostly wait for a copy_rate or a timer.
const atOnce = 8

var wholeMySQL = flag.Bool("mysql", false, "run all tests on MySQL, on the server that MYSQL_VERSION names")

type testCase struct {
	name string
	run  func(*shop)
}

// onBoth has the slowest cases first.
var onBoth = []testCase{
	{"ResumesAfterKill", resumesAfter(kill)},
	{"ResumesAfterALostConnection", resumesAfter(cutConnections)},
	{"ResumesAfterAlter", resumesAfter(alterSubscription)},
	{"ResumesAfterLostStaging", resumesAfter(loseStaging)},
	{"ResumesAfterATakeover", resumesAfterATakeover},
	{"HoldsNoLongSnapshot", holdsNoLongSnapshot},
	{"Migrations", migrationsReadWhatTheyChanged},
	{"Partitions", partitionsAreReadAlone},
	{"RateChanges", rateChangesInMidCopy},
	{"ConnectionsChange", connectionsChangeInMidCopy},
	{"OpenTransaction", openTransactionHoldsUpNoCopy},
	{"GivesWay", chunkGivesWayToDDL},
	{"SmallTable", smallTableDoesNotWait},
	{"TableInDoubt", tableInDoubtKeepsItsState},
	{"PartialReplica", partialReplicaFollowsMigrations},
	{"KeepIcebergData", keptRowsAreCompared},
	{"ChangeLog", changeLogHasEveryChange},
	{"ChangeLogOfARepair", changeLogHasARepairsRows},
	{"KeylessTable", checkWarnsOfAKeylessTable},
}

// alwaysOnMySQL are those that depend most on the source. The others run there only under -mysql.
var alwaysOnMySQL = []string{
	"ResumesAfterKill", "Migrations", "Partitions", "OpenTransaction", "GivesWay", "KeepIcebergData", "ChangeLog",
}

var onPostgres = []testCase{
	{"IdleStandby", idleStandbyIsCopied},
	{"LostSlot", resyncAfterALostSlotCompares},
	{"RestoredFiles", restoreOfFilesIsNoticed},
	{"Archive", archiveKeepsDroppedPartitions},
	{"TracelessChanges", tracelessChangesAreNoticed},
	{"ColumnsTradeNames", columnsThatTradeNamesAreNoticed},
	{"RewrittenAndUnpublished", rewrittenAndUnpublished},
	{"RewrittenAndDropped", rewrittenAndDropped},
}

// routines run when the other cases have ended. The routine rests for fifty times as long as its requests have taken,
// so it comes round slowly on a busy machine.
var routines = []testCase{
	{"RoutineRepairs", routineRepairsAndCounts},
	{"RoutineLeavesAPartialReplica", routineLeavesAPartialReplica},
	{"RoutineFails", failingRoutineStopsNothing},
}

func TestOnPostgres(t *testing.T) {
	start := func(t *testing.T) *source.Database {
		d := source.OnPostgres(t, "jit=off")
		d.OnPublisher("CREATE PUBLICATION pub FOR ALL TABLES WITH (publish_via_partition_root)")
		return d
	}
	runSideBySide(t, start, slices.Concat(onBoth, onPostgres))
	runSideBySide(t, start, append(routines, testCase{"RoutineFindsARenamedObject", routineFindsARenamedObject}))
}

func TestOnMySQL(t *testing.T) {
	server := testbed.StartMySQL(t)
	start := func(t *testing.T) *source.Database { return source.OnMySQL(t, server) }
	cases := slices.Clone(onBoth)
	if !*wholeMySQL {
		cases = slices.DeleteFunc(cases, func(c testCase) bool { return !slices.Contains(alwaysOnMySQL, c.name) })
	}
	runSideBySide(t, start, cases)
	if *wholeMySQL {
		runSideBySide(t, start, routines)
	}
}

func runSideBySide(t *testing.T, start func(*testing.T) *source.Database, cases []testCase) {
	testbed.SkipIfShort(t)
	var running sync.WaitGroup
	places := make(chan struct{}, atOnce)
	for _, c := range cases {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			t.Run(c.name, func(t *testing.T) { c.run(&shop{start(t)}) })
		})
	}
	running.Wait()
}

const (
	// noteBytes is the width of an order's note, which is nearly all of its row.
	noteBytes = 600
	// noteMark starts the notes of the ids that end in 5. No case writes to those, so it is never in a stream.
	noteMark = "only in a chunk"
	// orderRows is the usual size of a table, and orderBytes about what the source sends of that.
	orderRows  = 10_000
	orderBytes = orderRows * (noteBytes + 40)
)

// shop has tables of orders.
type shop struct{ *source.Database }

func fillOrders(table string, first, count int) string {
	return fmt.Sprintf(`INSERT INTO %s (id, amount, note) SELECT i + %d, mod(i, 100),
		rpad(concat(CASE mod(i, 10) WHEN 5 THEN '%s' ELSE 'note' END, i), %d, '.')
		FROM %s ORDER BY i`, table, first-1, noteMark, noteBytes, fixture.Series(count))
}

// createOrders makes a table with the ids from 1. The clause goes after its columns.
func (s *shop) createOrders(table string, rows int, clause string) {
	s.T.Helper()
	if s.MySQL == nil && s.OnPublisher("SELECT to_regtype('state')") == source.Null {
		s.OnPublisher("CREATE TYPE state AS ENUM ('open', 'sent')")
	}
	s.OnPublisher(fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, amount int, state %s DEFAULT 'open', note text) %s",
		table, s.Either("state", "enum('open', 'sent')"), clause))
	s.load(fillOrders(table, 1, rows))
	s.OnPublisher(s.Either("ANALYZE ", "ANALYZE TABLE ") + table)
}

// load keeps rows out of MySQL's log, where the other cases on the server would count them.
func (s *shop) load(sql string) {
	s.T.Helper()
	s.OnPublisher(s.Either("", "SET sql_log_bin = 0; ") + sql)
}

// copyOrders starts a case with the table orders and its replica.
func (s *shop) copyOrders(rows int, options ...string) {
	s.T.Helper()
	s.createOrders("orders", rows, "")
	s.Subscribe(options...)
	s.Sync()
}

// shareRead returns how much the source sends during an action and the sync after it, as a share of orderBytes.
func (s *shop) shareRead(action func()) float64 {
	s.T.Helper()
	before := s.Relay.Sent()
	action()
	s.Sync()
	return float64(s.Relay.Sent()-before) / orderBytes
}

func (s *shop) awaitSent(bytes int64) {
	s.T.Helper()
	s.Await(fmt.Sprintf("the source has sent %d bytes", bytes), func() bool { return s.Relay.Sent() >= bytes })
}

// status returns columns of serac.tables.
func (s *shop) status(table, columns string) string {
	s.T.Helper()
	return s.OnSerac(statusQuery(table, columns))
}

func statusQuery(table, columns string) string {
	return fmt.Sprintf("SELECT %s FROM serac.tables WHERE table_name = '%s'", columns, table)
}

func (s *shop) requireSame(table string) {
	s.T.Helper()
	s.RequireSameRows("SELECT * FROM " + table)
}

// finishCopy lifts the limit on the rate. The copy must then be right by itself, with no repair.
func (s *shop) finishCopy(table string) {
	s.T.Helper()
	s.Set("copy_rate = 'unlimited'")
	s.Sync()
	s.requireSame(table)
	require.Equal(s.T, "0", s.status(table, "rows_repaired"))
}
