package history

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/regress/harness/fixture"
	"serac/regress/harness/source"
)

var groupSize = flag.Uint64("history-group", 25, "how many histories of large tables share a subscription")

const (
	// tableBytes is about what the source sends of a table.
	tableBytes = 220_000
	// bigFiller is in the large values, and so in nearly every chunk.
	bigFiller = "................"
	// pause is the time between two steps of the tables.
	pause = 250 * time.Millisecond
)

// Group plays the histories of many tables that each take several chunks. They share a server, a subscription, its
// faults and its waits, which makes each of them cheap.
//
// The tables are written while they are copied, and some are migrated in the middle of that. Then they are all
// migrated, or damaged without a trace, or both. After each stage, every replica must equal its source.
type Group struct {
	*History
	source  *source.Database
	dialect Dialect
	tables  []*Table
	// session takes all statements but those of the long transactions, whose spare sessions are idle.
	session   source.Session
	idle      []source.Session
	changeLog bool
}

// PlayInGroups runs a parallel subtest for each group of the seeds that the flags pick. A group mostly waits.
func PlayInGroups(t *testing.T, start func(*testing.T, *rand.Rand) *source.Database, dialect Dialect) {
	end := *firstSeed + *seedCount
	for first := *firstSeed; first < end; first += *groupSize {
		count := min(*groupSize, end-first)
		t.Run(fmt.Sprint(first), func(t *testing.T) {
			t.Parallel()
			d := start(t, rand.New(rand.NewPCG(first, 5)))
			newGroup(d, dialect, first, count).play()
		})
	}
}

func newGroup(d *source.Database, dialect Dialect, first, count uint64) *Group {
	g := &Group{
		History: &History{Pair: d.Pair, Random: rand.New(rand.NewPCG(first, 4))},
		source:  d,
		dialect: dialect,
		session: d.Connect(),
	}
	for seed := first; seed < first+count; seed++ {
		g.tables = append(g.tables, newTable(g, seed))
	}
	d.T.Cleanup(func() {
		if d.T.Failed() {
			d.T.Logf("Replay the group with -first-history=%d -histories=%d. It was:\n%s",
				first, count, strings.Join(g.Script, "\n"))
		}
	})
	return g
}

func (g *Group) borrowSession() source.Session {
	if len(g.idle) == 0 {
		return g.source.Connect()
	}
	s := g.idle[0]
	g.idle = g.idle[1:]
	return s
}

func (g *Group) play() {
	g.source.In(g.session,
		"CREATE TABLE _keys (k int PRIMARY KEY); INSERT INTO _keys SELECT i - 1 FROM "+fixture.Series(KeyLimit))
	for _, t := range g.tables {
		g.dialect.Create(t)
		t.Committed()
	}
	g.subscribe()
	g.stage("copy", 12, func(t *Table) { t.step(t.seed%4 == 0) }, g.disturb)
	g.check()

	first := g.tables[0].seed
	if first%2 == 1 {
		g.slowDown()
		g.stage("migrations", 5, func(t *Table) { t.step(true) }, g.disturb)
		g.check()
	}
	if first%2 == 0 || first%8 == 1 {
		g.damageAndRepair()
		g.check()
	}
}

func (g *Group) subscribe() {
	g.changeLog = g.Chance(3)
	options := []string{
		"full_row_identity", "verify_interval = 'off'", g.randomRate(),
		fmt.Sprint("copy_connections = ", OneOf(g.History, 1, 4, 8, 16)),
		fmt.Sprint("binary = ", g.Chance(2)),
		fmt.Sprint("change_log = ", g.changeLog),
		"streaming = " + OneOf(g.History, "off", "on"),
		"commit_interval = " + OneOf(g.History, "'300ms'", "'1s'", "'1h'"),
	}
	g.Script = append(g.Script, "-- subscribe with "+strings.Join(options, ", "))
	g.source.Subscribe(options...)
}

// randomRate lets the copies last for about as long as the writes beside them, or for longer.
func (g *Group) randomRate() string {
	return fmt.Sprint("copy_rate = ", len(g.tables)*tableBytes/OneOf(g.History, 3, 4, 6, 10))
}

func (g *Group) slowDown() { g.Command("ALTER SUBSCRIPTION sub SET (" + g.randomRate() + ")") }

// stage gives each table some steps, and leaves no transaction open.
func (g *Group) stage(name string, steps int, step func(*Table), between func()) {
	for number := range steps {
		note := fmt.Sprintf("-- %s, step %d", name, number+1)
		g.Script = append(g.Script, note)
		// The chunks under way wait for the steps, so that writes fall between chunks however slow the machine is.
		release := g.source.Relay.Stall(bigFiller)
		for _, t := range g.tables {
			t.Script = append(t.Script, note)
			step(t)
		}
		release()
		paused := time.After(pause)
		serac := g.source.ConnectToSerac()
		for range 3 {
			OneOf(g.History, g.tables...).checkExact(serac)
		}
		serac.Close()
		g.stopIfFailed()
		<-paused
		between()
	}
	for _, t := range g.tables {
		if t.open != nil {
			t.endTransaction()
		}
	}
}

// disturb now and then does something that interrupts the copies and comparisons.
func (g *Group) disturb() {
	switch g.Random.IntN(40) {
	case 0:
		g.Script = append(g.Script, "-- kill -9")
		g.Serac.Kill()
		g.Serac.Start()
	case 1:
		g.Script = append(g.Script, "-- kill -9, and staging is lost")
		g.Serac.Kill()
		require.NoError(g.T, os.RemoveAll(filepath.Join(g.Serac.Dir, "staging")))
		g.Serac.Start()
	case 2:
		g.Script = append(g.Script, "-- the connections are cut")
		g.source.Relay.Cut()
	case 3:
		g.slowDown()
	case 4:
		g.Command(fmt.Sprintf("ALTER SUBSCRIPTION sub SET (binary = %t)", g.Chance(2)))
	}
}

// damageAndRepair has the damage found while writes go on: by serac.resync, by the comparison that follows a restart
// of the source, or by the routine. That is rarely chosen, since it takes seconds to come round to each table.
func (g *Group) damageAndRepair() {
	for _, t := range g.tables {
		if !t.Chance(4) {
			t.damage()
		}
	}
	since := g.OnSerac("SELECT now()")
	resynced := false
	switch choice := g.Random.IntN(16); {
	case choice == 15:
		g.Command("ALTER SUBSCRIPTION sub SET (verify_interval = '1s', commit_interval = '1s')")
	case choice < 7 && g.source.MySQL == nil:
		g.Command("ALTER SUBSCRIPTION sub SET (commit_interval = '500ms')")
		g.restartPostgres()
	default:
		g.resync()
		resynced = true
	}
	g.stage("repair", 5, func(t *Table) { t.step(false) }, func() {})
	if !resynced {
		g.awaitVerified(since)
	}
}

// awaitVerified has patience for each table, since they come one by one.
func (g *Group) awaitVerified(since string) {
	serac := g.source.ConnectToSerac()
	defer serac.Close()
	query := fmt.Sprintf("SELECT table_name FROM serac.tables WHERE verified_at > '%s'", since)
	for verified := 0; verified < len(g.tables); {
		before := verified
		g.source.Await("one more table is verified", func() bool {
			time.Sleep(pause)
			verified = len(g.source.In(serac, query))
			return verified > before
		})
	}
}

func (g *Group) restartPostgres() {
	g.Script = append(g.Script, "-- the source restarts")
	g.Postgres.Stop(syscall.SIGINT)
	g.Postgres.Start()
	g.session = g.source.Connect()
	g.idle = nil
}

// resync returns once the stream goes on. A write from before that would be repaired, and not streamed.
func (g *Group) resync() {
	g.Command("SELECT serac.resync('sub')")
	const goesOn = `SELECT last_commit_time > '%s' OR EXISTS (SELECT 1 FROM serac.tables WHERE state = 'ready')
		FROM serac.subscriptions`
	g.source.AwaitOnSerac(fmt.Sprintf(goesOn, g.OnSerac("SELECT now()")), "t")
}

func (g *Group) check() {
	g.Command("ALTER SUBSCRIPTION sub SET (copy_rate = 'unlimited')")
	g.Command("SELECT serac.sync('sub')")
	serac := g.source.ConnectToSerac()
	defer serac.Close()
	repairs := map[string]string{}
	for _, row := range g.source.In(serac, "SELECT table_name, rows_repaired FROM serac.tables") {
		name, count, _ := strings.Cut(row, "|")
		repairs[name] = count
	}
	for _, t := range g.tables {
		t.checkEqual(serac, g.changeLog)
		t.checkRepairs(repairs[t.Name])
		t.checked()
		g.stopIfFailed()
	}
	// PyIceberg takes too long for all of them, and its script reads only Postgres.
	if g.source.MySQL == nil {
		g.RequireEqual("--columns", OneOf(g.History, g.tables...).Name)
	}
}

func (g *Group) stopIfFailed() {
	if g.T.Failed() {
		g.T.FailNow()
	}
}
