package history

import (
	"fmt"
	"strconv"
	"strings"

	"serac/regress/harness/source"
)

// summary tells a table's states apart by the columns that it always has.
const (
	summary      = "SELECT count(*), sum(k), sum(n), sum(k * n), count(big) FROM "
	emptySummary = "0|NULL|NULL|NULL|0"
)

// Committed notes a state that the replica may show. A dialect calls it between the commits of one migration.
func (t *Table) Committed() { t.states[t.List(summary + "#")[0]] = true }

func (t *Table) fail(format string, args ...any) {
	t.T.Errorf("history %d: %s\nIt was:\n%s", t.seed, fmt.Sprintf(format, args...), strings.Join(t.Script, "\n"))
}

// checkExact wants the replica to be as its source was after some commit, whatever is being done to it.
func (t *Table) checkExact(serac source.Session) {
	if t.damaged {
		return
	}
	seen, err := serac.Try(summary + t.Name)
	switch {
	case err != nil:
		t.fail("the replica cannot be read: %v", err)
	case !t.states[seen[0]]:
		t.fail("the replica has %s, which its source never had: %v", seen[0], t.states)
	}
}

// checkEqual comes after a sync.
func (t *Table) checkEqual(serac source.Session, changeLog bool) {
	query := fmt.Sprintf("SELECT %s FROM %s", strings.Join(t.Columns(), ", "), t.Name)
	wanted := t.List(query)
	found, err := serac.Try(query)
	if err != nil {
		t.fail("the replica cannot be read: %v", err)
		return
	}
	if differences := source.Differences(wanted, found); differences != "" {
		t.fail("in the replica, %s", differences)
		return
	}
	if !changeLog || t.Key == nil {
		return
	}
	replayed, err := source.ChangeLog{Columns: t.Columns(), Key: t.Key, Lenient: t.wasMigrated}.Replay(serac, t.Name)
	if err != nil {
		t.fail("%v", err)
		return
	}
	if differences := source.Differences(wanted, replayed); differences != "" {
		t.fail("in the replayed change log, %s", differences)
	}
}

// checkRepairs keeps a comparison from hiding a wrong copy: only what was damaged may have been repaired.
func (t *Table) checkRepairs(rowsRepaired string) {
	total, err := strconv.Atoi(rowsRepaired)
	if err != nil {
		t.fail("serac.tables has no count of its repairs: %v", err)
	}
	if !t.migrated && t.Key != nil && total-t.repairsSeen != t.repairsDue {
		t.fail("%d rows were repaired, and %d were damaged", total-t.repairsSeen, t.repairsDue)
	}
	t.repairsSeen = total
}

// checked starts the next stretch of the history.
func (t *Table) checked() {
	t.repairsDue = 0
	t.migrated = false
	t.damaged = false
	clear(t.states)
	t.Committed()
}
