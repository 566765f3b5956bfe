package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"serac/regress/harness/source"
)

const (
	// A table starts with the keys after Gap, and has more rows than a copy's first chunk.
	leastRows, mostRows = 1500, 2800
	// Gap is how many of the first rows are deleted at the start. Postgres then moves updated rows to their pages,
	// which a copy has already read.
	Gap = 320
	// One row in bigEvery has a value of bigBytes, which Postgres stores out of line.
	bigEvery, bigBytes = 40, 2400
	// spotWidth is how many keys a spot has.
	spotWidth = 4
	// KeyLimit is above all keys that are written, and PartitionKeys is how many of them a partition has.
	KeyLimit, PartitionKeys = 3200, 800
)

// Dialect is the part of a table's history that differs between the sources.
type Dialect interface {
	// Create makes the table with the columns k, j, n, big and mood, has it filled, and publishes it.
	Create(t *Table)
	// Tidy does something to the table's storage that changes no row.
	Tidy(t *Table)
	// Migrate makes one change that the stream does not show in full.
	Migrate(t *Table)
}

// Table is the history of one table in a Group. Its statements follow from its seed alone.
type Table struct {
	*History
	Name string
	// Key is empty if rows are matched whole.
	Key []string
	// Added are the columns that migrations have added.
	Added []string
	// Partitioned tables have ranges of k, each with PartitionKeys keys.
	Partitioned bool

	group *Group
	seed  uint64
	rows  int
	// spots are the first keys of the few short ranges that most writes go to, so that they meet each other.
	spots []int
	// open has the table's long transaction, if there is one. All its writes then go there.
	open source.Session
	// states has the summary after each commit since the last check.
	states map[string]bool
	// migrated is set if a comparison has had a reason to find differences since the last check, and wasMigrated if
	// it ever has.
	migrated, wasMigrated bool
	// damaged is set if the source has changed without a trace since the last check.
	damaged bool
	// repairsDue is what rows_repaired must grow by until the next check, unless the table is migrated.
	repairsDue, repairsSeen int
}

func newTable(g *Group, seed uint64) *Table {
	t := &Table{
		History: &History{Pair: g.Pair, Random: rand.New(rand.NewPCG(seed, 3))},
		Name:    fmt.Sprint("t", seed),
		group:   g,
		seed:    seed,
		states:  map[string]bool{emptySummary: true},
	}
	t.rows = leastRows + t.Random.IntN(mostRows-leastRows)
	t.Key = OneOf(t.History, []string{"k"}, []string{"k"}, []string{"k"}, []string{"j", "k"}, []string{"j"})
	if t.Chance(16) {
		t.Key = nil
	}
	t.Partitioned = slices.Contains(t.Key, "k") && t.Chance(3)
	// The first and the last spot start without rows.
	t.spots = []int{bigEvery, KeyLimit - bigEvery}
	for range 5 {
		t.spots = append(t.spots, bigEvery*(1+(Gap+t.Random.IntN(t.rows-Gap))/bigEvery))
	}
	return t
}

// Columns are all that the table has now.
func (t *Table) Columns() []string { return append([]string{"k", "j", "n", "big", "mood"}, t.Added...) }

// Attempt runs statements that the source may refuse. The table's name takes the place of each #.
func (t *Table) Attempt(format string, args ...any) bool {
	sql := strings.ReplaceAll(fmt.Sprintf(format, args...), "#", t.Name)
	_, err := t.session().Try(sql)
	t.Script = append(t.Script, sql+";")
	if err != nil {
		require.True(t.T, source.IsRefusal(err), "%s: %v", sql, err)
		t.Script = append(t.Script, "  -- "+err.Error())
	}
	return err == nil
}

// Must is Attempt for statements that must succeed.
func (t *Table) Must(format string, args ...any) {
	if !t.Attempt(format, args...) {
		t.T.Fatal(strings.Join(t.Script, "\n"))
	}
}

// List runs a query on the source.
func (t *Table) List(query string) []string {
	return t.group.source.In(t.session(), strings.ReplaceAll(query, "#", t.Name))
}

func (t *Table) session() source.Session {
	if t.open != nil {
		return t.open
	}
	return t.group.session
}

// Fill returns a statement that gives a table like this one the rows of some keys, both included.
func (t *Table) Fill(table string, first, last int) string {
	return fmt.Sprintf(`INSERT INTO %s (k, j, n, big) SELECT k, concat('key', k), %d, CASE WHEN mod(k, %d) = 0
		THEN rpad(concat(k, '-%[2]d'), %[4]d, '.') END FROM _keys WHERE k BETWEEN %d AND %d ORDER BY k`,
		table, t.Random.IntN(100), bigEvery, bigBytes, first, last)
}

// FillFirst gives the table the rows that it starts with.
func (t *Table) FillFirst() {
	t.Must("%s", t.Fill("#", 1, t.rows))
	t.Must("DELETE FROM # WHERE k <= %d", Gap)
}

// Spot returns a key that is often written.
func (t *Table) Spot() int { return OneOf(t.History, t.spots...) }

// AddColumn adds one with a new name.
func (t *Table) AddColumn(definition string) {
	name := t.NewName("c")
	if t.Attempt("ALTER TABLE # ADD %s %s", name, definition) {
		t.Added = append(t.Added, name)
	}
}

// DropOrRenameColumn does that to a column that was added.
func (t *Table) DropOrRenameColumn() {
	if len(t.Added) == 0 {
		t.AddColumn("int")
		return
	}
	i := t.Random.IntN(len(t.Added))
	if t.Chance(2) {
		t.Must("ALTER TABLE # DROP %s", t.Added[i])
		t.Added = slices.Delete(t.Added, i, i+1)
		return
	}
	name := t.NewName("c")
	t.Must("ALTER TABLE # RENAME COLUMN %s TO %s", t.Added[i], name)
	t.Added[i] = name
}

func inSpot(first int) string { return fmt.Sprintf("k BETWEEN %d AND %d", first, first+spotWidth-1) }

// randomWrite returns statements for one spot. An update leaves the large values unchanged, unless it is about them.
func (t *Table) randomWrite() string {
	spot := t.Spot()
	switch choice := t.Random.IntN(20); {
	case choice < 5:
		return t.move(spot, t.Spot())
	case choice < 7:
		return "UPDATE # SET n = n + 1 WHERE " + inSpot(spot)
	case choice < 11:
		// Postgres moves a row to another page only at its first update, so this takes few of the large ones.
		const parts = 12
		return fmt.Sprintf("UPDATE # SET n = n + 1 WHERE mod(k, %d) = %d",
			bigEvery*parts, bigEvery*t.Random.IntN(parts))
	case choice < 12:
		return fmt.Sprintf("UPDATE # SET big = rpad(concat(k, '-%d'), %d, ':') WHERE %s",
			t.Random.IntN(100), OneOf(t.History, 10, bigBytes), inSpot(spot))
	case choice < 13:
		return fmt.Sprintf("UPDATE # SET %s = DEFAULT WHERE %s",
			OneOf(t.History, append([]string{"mood", "big"}, t.Added...)...), inSpot(spot))
	case choice < 14:
		return fmt.Sprintf("UPDATE # SET mood = %s WHERE %s", OneOf(t.History, "'wild'", "NULL"), inSpot(spot))
	case choice < 16:
		return "DELETE FROM # WHERE " + inSpot(spot)
	default:
		return "DELETE FROM # WHERE " + inSpot(spot) + "; " + t.Fill("#", spot, spot+spotWidth-1)
	}
}

// move gives the rows of one spot the keys of another, and may put new rows in their place.
func (t *Table) move(from, to int) string {
	// MySQL assigns from left to right, so j comes first.
	sql := fmt.Sprintf("DELETE FROM # WHERE %s; UPDATE # SET j = concat('key', k + %d), k = k + %[2]d WHERE %s",
		inSpot(to), to-from, inSpot(from))
	if t.Chance(2) {
		sql += "; " + t.Fill("#", from, from+spotWidth-1)
	}
	return sql
}

// write runs a few statements in the transaction that is open, and undoes some of them.
func (t *Table) write() {
	for range 1 + t.Random.IntN(4) {
		t.Must("SAVEPOINT s")
		if !t.Attempt("%s", t.randomWrite()) || t.Chance(10) {
			t.Must("ROLLBACK TO s")
		}
	}
}

func (t *Table) endTransaction() {
	if t.Chance(8) {
		t.Must("ROLLBACK")
	} else {
		t.Must("COMMIT")
	}
	if t.open != nil {
		t.group.idle = append(t.group.idle, t.open)
		t.open = nil
	}
	t.Committed()
}

// step is a short transaction, a part of a long one, or a change of storage or definition.
func (t *Table) step(migrates bool) {
	switch choice := t.Random.IntN(12); {
	case t.open != nil && choice < 4:
		t.endTransaction()
	case t.open != nil:
		t.write()
	case choice < 1:
		t.open = t.group.borrowSession()
		t.Must("BEGIN")
		t.write()
	case choice < 2:
		t.group.dialect.Tidy(t)
	case choice < 5 && migrates:
		t.migrated = true
		t.wasMigrated = true
		t.group.dialect.Migrate(t)
		t.Committed()
	default:
		t.Must("BEGIN")
		t.write()
		t.endTransaction()
	}
}

// damage changes a few rows without a trace in the log. No other write touches them, or the stream would give it away.
func (t *Table) damage() {
	first := bigEvery*t.Random.IntN(t.rows/bigEvery) + 10
	query := fmt.Sprintf("SELECT %s FROM # WHERE k BETWEEN %d AND %d", strings.Join(t.Columns(), ", "), first, first+20)
	before := t.List(query)
	t.Must("%s", t.group.source.Unlogged(t.Name, OneOf(t.History,
		fmt.Sprintf("UPDATE # SET n = n + 1 WHERE k = %d", first),
		fmt.Sprintf("UPDATE # SET n = n + 2 * k - %d WHERE k IN (%d, %d)", 2*first+1, first, first+1),
		fmt.Sprintf("UPDATE # SET big = '' WHERE k = %d", first),
		fmt.Sprintf("UPDATE # SET mood = NULL WHERE %s", inSpot(first)),
		fmt.Sprintf("DELETE FROM # WHERE %s", inSpot(first)),
		fmt.Sprintf("UPDATE # SET j = concat('key', -k), k = -k WHERE k = %d", first),
	)))
	after := t.List(query + fmt.Sprintf(" OR k = %d", -first))
	keys := map[string]bool{}
	for _, row := range slices.Concat(before, after) {
		if slices.Contains(before, row) != slices.Contains(after, row) {
			key, _, _ := strings.Cut(row, "|")
			keys[key] = true
		}
	}
	t.repairsDue += len(keys)
	t.damaged = true
}
