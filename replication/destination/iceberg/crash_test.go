package iceberg_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/maintenance"
	"serac/internal/catalogdb"
	"serac/internal/row"
	"serac/replication/destination"
	icebergdest "serac/replication/destination/iceberg"
	"serac/replication/internal/fake"
	"serac/replication/source"
	"serac/staging"
)

const crashKeys = 60

var crashTable = iceberg.Name{Namespace: "public", Table: "t"}

// hookedMedium calls a function after each write.
type hookedMedium struct {
	staging.Medium
	written func()
}

func (m hookedMedium) Put(id uint64, content []byte) error {
	defer m.written()
	return m.Medium.Put(id, content)
}

func (m hookedMedium) Delete(ids []uint64, bytes int64) error {
	defer m.written()
	return m.Medium.Delete(ids, bytes)
}

func openHooked(t *testing.T, dir string, written func()) *staging.Store {
	hook := func(medium staging.Medium) staging.Medium { return hookedMedium{medium, written} }
	store, err := staging.Open(dir, staging.Options{Intercept: hook})
	require.NoError(t, err)
	return store
}

// crashes writes to a table (id, value), and now and then starts another session on a copy of staging.
type crashes struct {
	*testing.T
	dice        *rand.Rand
	host        *fake.Host
	dir         string
	destination *icebergdest.Destination
	table       destination.Table
	key         []int
	// rows are the table's with its batch.
	rows, committed map[int32]string
	// isIndexed is set once the committed snapshot has to have an index.
	isIndexed bool
	restarts  int
}

func (c *crashes) shapeOf(version destination.Version) source.Table {
	return source.Table{Identity: source.Identity{Key: c.key}, Columns: version.Columns()}
}

func (c *crashes) open(version destination.Version) {
	c.table = c.destination.Open(version, c.shapeOf(version), "t")
	c.rows = maps.Clone(c.committed)
}

func (c *crashes) nextSession() {
	c.table.Discard(c.Context())
	c.open(c.host.Latest(c.T, crashTable))
}

// keyCells returns the id, and the text that is part of a hashed key.
func keyCells(version destination.Version, id int32) row.Row {
	long := binary.BigEndian.AppendUint64(nil, uint64(id))
	return row.Row{}.Append(long[8-version.Columns()[0].Type.Width():]).Append([]byte("text"))
}

func rowsOf(t *testing.T, version destination.Version) map[int32]string {
	rows := map[int32]string{}
	require.NoError(t, version.Scan(t.Context(), version.Columns(), func(r row.Row) error {
		cells := r.Cells(nil)
		id := int32(binary.BigEndian.Uint32(cells[0][len(cells[0])-4:]))
		require.NotContains(t, rows, id)
		rows[id] = string(cells[2].Value())
		return nil
	}))
	return rows
}

func (c *crashes) change(id int32) source.Change {
	cells := keyCells(c.table.Version(), id)
	_, exists := c.rows[id]
	if exists && c.dice.IntN(4) == 0 {
		delete(c.rows, id)
		key := slices.Concat(cells.Cells(nil)[:len(c.key)]...)
		return source.Change{Operation: source.Delete, OldKey: row.Row(key)}
	}
	c.rows[id] = fmt.Sprint(c.dice.Int())
	change := source.Change{Operation: source.Insert, New: cells.Append([]byte(c.rows[id]))}
	if exists {
		change.Operation = source.Update
	}
	return change
}

func (c *crashes) changes(count int) (changes []source.Change) {
	for range count {
		changes = append(changes, c.change(c.dice.Int32N(crashKeys)-crashKeys/2))
	}
	return changes
}

func (c *crashes) apply(count int) {
	_, err := c.table.Apply(c.Context(), c.changes(count))
	require.NoError(c, err)
}

func (c *crashes) prepare() destination.Commit {
	change, err := c.table.Seal(c.Context(), true)
	require.NoError(c, err)
	commit, err := c.destination.Prepare(c.Context(), []destination.Change{change})
	require.NoError(c, err)
	return commit
}

func (c *crashes) record(commit destination.Commit) {
	require.NoError(c, catalogdb.Transact(c.Context(), c.host.Storage.Records.DB, commit.Record))
	c.committed = maps.Clone(c.rows)
	require.Equal(c, c.committed, rowsOf(c.T, c.host.Latest(c.T, crashTable)))
}

func (c *crashes) commit() {
	commit := c.prepare()
	c.record(commit)
	require.NoError(c, commit.Publish(c.Context()))
}

// compact commits a batch while the compaction runs.
func (c *crashes) compact() {
	c.commit()
	work, err := c.destination.PlanVacuum(c.Context(), c.table, maintenance.Complete)
	require.NoError(c, err)
	require.NoError(c, work.Run(c.Context(), time.Now()))
	c.apply(5)
	c.commit()
	applied, err := work.Commit(c.Context(), c.table)
	require.NoError(c, err)
	require.True(c, applied)
}

// draft changes the table while a session ends, and then is discarded or committed.
func (c *crashes) draft(isKept bool) {
	c.commit()
	draft := c.destination.OpenDraft(c.table.Version(), c.shapeOf(c.table.Version()), "t")
	_, err := draft.Apply(c.Context(), c.changes(20))
	require.NoError(c, err)
	drafted := c.rows
	c.nextSession()
	if isKept {
		load, err := draft.Finish(c.Context())
		require.NoError(c, err)
		require.NoError(c, c.table.AddLoad(load))
		c.rows = drafted
		c.commit()
		load.Release(c.Context(), true)
	} else {
		draft.Discard(c.Context())
	}
	c.restart(false)
}

// promote makes the id a long, in a commit that changes no row.
func (c *crashes) promote() {
	c.table.Discard(c.Context())
	latest := icebergdest.TableOf(c.host.Latest(c.T, crashTable))
	columns := slices.Clone(latest.Columns)
	columns[0].Type = row.Type{Kind: row.Long}
	promoted, err := latest.WithSchema(columns, nil)
	require.NoError(c, err)
	c.open(icebergdest.Version{Table: promoted})
	c.commit()
}

func (c *crashes) step() {
	c.apply(1 + c.dice.IntN(20))
	switch c.dice.IntN(10) {
	case 0:
		c.nextSession()
	case 1: // the session ends in a TRUNCATE
		_, err := c.table.Apply(c.Context(), []source.Change{{Operation: source.Truncate}})
		require.NoError(c, err)
		c.restart(false)
		c.nextSession()
	case 2: // the catalog's transaction fails
		c.prepare().End(false)
		c.restart(false)
		c.nextSession()
	case 3: // its reply is lost
		commit := c.prepare()
		c.record(commit)
		commit.End(false)
		c.restart(false)
		c.nextSession()
	case 4:
		c.compact()
	case 5:
		c.draft(c.dice.IntN(2) == 0)
	case 6, 7:
		c.commit()
	}
}

func (c *crashes) maybeRestart() {
	if c.isIndexed && c.dice.IntN(12) == 0 {
		c.restart(c.dice.IntN(3) == 0)
	}
}

// copyStaging returns a copy of the index's files. With damage, one of them has a flipped bit.
func (c *crashes) copyStaging(damages bool) string {
	dir := c.TempDir()
	paths, err := filepath.Glob(filepath.Join(c.dir, "indexes-*", "*"))
	require.NoError(c, err)
	for i, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(c, err)
		if damages && i == c.restarts%len(paths) {
			content[len(content)/2] ^= 1
		}
		to := filepath.Join(dir, path[len(c.dir):])
		require.NoError(c, os.MkdirAll(filepath.Dir(to), 0o700))
		require.NoError(c, os.WriteFile(to, content, 0o600))
	}
	return dir
}

// restart requires that a new server would find each committed row by its key. To build an index, it has to write.
func (c *crashes) restart(damages bool) {
	c.restarts++
	writes := 0
	store := openHooked(c.T, c.copyStaging(damages), func() { writes++ })
	defer func() { require.NoError(c, store.Close()) }()
	version := c.host.Latest(c.T, crashTable)
	table := icebergdest.New(c.host.Storage.Catalog, store).Open(version, c.shapeOf(version), "t")
	defer table.Discard(c.Context())

	var updates []source.Change
	for n := range int32(crashKeys) {
		cells := keyCells(version, n-crashKeys/2).AppendUnchanged()
		updates = append(updates, source.Change{Operation: source.Update, New: cells})
	}
	found := map[int32]string{}
	require.NoError(c, table.Complete(c.Context(), updates, func(n int, whole row.Row) error {
		if value := whole.Cells(nil)[2]; !value.IsNull() {
			found[int32(n)-crashKeys/2] = string(value.Value())
		}
		return nil
	}))
	require.Equal(c, c.committed, found)
	require.True(c, damages || writes == 0, "the index was built again")
}

func TestTheRowIndexOutlivesCrashesAndSessions(t *testing.T) {
	steps := 40
	if testing.Short() {
		steps = 12
	}
	for seed, key := range [][]int{{0}, {0, 1}} {
		c := &crashes{
			T: t, dice: rand.New(rand.NewPCG(uint64(seed), 1)), host: fake.NewHost(t), dir: t.TempDir(),
			key: key, committed: map[int32]string{},
		}
		store := openHooked(t, c.dir, c.maybeRestart)
		c.destination = icebergdest.New(c.host.Storage.Catalog, store)
		text := row.Type{Kind: row.String}
		c.host.CreateIceberg(t, crashTable, []row.Column{
			{Name: "id", Type: row.Type{Kind: row.Int}}, {Name: "text", Type: text}, {Name: "value", Type: text},
		})
		c.open(c.host.Latest(t, crashTable))
		c.apply(1)
		c.commit()
		// This batch builds the index, and never commits.
		c.apply(10 * crashKeys)
		c.nextSession()
		c.restart(false)
		c.isIndexed = true

		for n := range steps {
			c.step()
			if n == steps/2 {
				c.promote()
				c.restart(false)
				c.draft(true)
				c.compact()
				c.restart(false)
			}
		}
		require.Greater(t, c.restarts, steps/4)

		c.isIndexed = false
		c.table.Discard(t.Context())
		store.DropIndex("t")
		require.Zero(t, store.UsedBytes())
		require.NoError(t, store.Close())
	}
}
