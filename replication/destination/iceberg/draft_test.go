package iceberg_test

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/internal/catalogdb"
	"serac/internal/row"
	"serac/replication/destination"
	icebergdest "serac/replication/destination/iceberg"
	"serac/replication/internal/fake"
	"serac/replication/source"
)

// numbers is a table whose one column is its key.
type numbers struct {
	*testing.T
	host  *fake.Host
	shape source.Table
}

func newNumbers(t *testing.T) *numbers {
	n := &numbers{T: t, host: fake.NewHost(t)}
	n.host.CreateIceberg(t, fake.Name("t"), []row.Column{{Name: "id", Type: row.Type{Kind: row.Int}}})
	n.shape = source.Table{Columns: n.latest().Columns(), Identity: source.Identity{Key: []int{0}}}
	return n
}

func (n *numbers) latest() destination.Version { return n.host.Latest(n.T, fake.Name("t")) }

func (n *numbers) open() destination.Table { return n.host.Iceberg.Open(n.latest(), n.shape, "t") }

func (n *numbers) openDraft() destination.Draft {
	return n.host.Iceberg.OpenDraft(n.latest(), n.shape, "t")
}

func number(id uint32) row.Row { return row.Row{}.Append(binary.BigEndian.AppendUint32(nil, id)) }

func (n *numbers) apply(to destination.Batch, operation source.Operation, ids ...uint32) {
	var changes []source.Change
	for _, id := range ids {
		change := source.Change{Operation: operation, New: number(id)}
		if operation == source.Delete {
			change.OldKey = number(id)
		}
		changes = append(changes, change)
	}
	_, err := to.Apply(n.Context(), changes)
	require.NoError(n, err)
}

func (n *numbers) commit(table destination.Table) {
	change, err := table.Seal(n.Context(), false)
	require.NoError(n, err)
	commit, err := n.host.Iceberg.Prepare(n.Context(), []destination.Change{change})
	require.NoError(n, err)
	commit.Begin()
	require.NoError(n, catalogdb.Transact(n.Context(), n.host.Storage.Records.DB, commit.Record))
	commit.End(true)
	require.NoError(n, commit.Publish(n.Context()))
	table.Discard(n.Context())
}

func (n *numbers) commitChanges(operation source.Operation, ids ...uint32) {
	table := n.open()
	n.apply(table, operation, ids...)
	n.commit(table)
}

// take finishes a draft, and returns a table that has its load.
func (n *numbers) take(draft destination.Draft) destination.Table {
	load, err := draft.Finish(n.Context())
	require.NoError(n, err)
	defer load.Release(n.Context(), true)
	table := n.open()
	require.NoError(n, table.AddLoad(load))
	return table
}

// dataPaths returns those of the files in the table's folder.
func (n *numbers) dataPaths() (paths []string) {
	table := icebergdest.TableOf(n.latest())
	locations, err := table.Warehouse.List(n.Context(), table.Metadata.Location()+"/data")
	require.NoError(n, err)
	for _, location := range locations {
		paths = append(paths, strings.TrimPrefix(location, "file://"))
	}
	return paths
}

func TestADraftDropsTheFilesThatItEmpties(t *testing.T) {
	n := newNumbers(t)
	n.commitChanges(source.Insert, 1, 2, 3)
	n.commitChanges(source.Insert, 4, 5, 6)
	n.commitChanges(source.Delete, 1, 4)
	draft := n.openDraft()
	n.apply(draft, source.Insert, 7)
	require.NoError(t, draft.Spill())
	n.apply(draft, source.Delete, 2, 3, 7)
	n.commit(n.take(draft))

	totals := icebergdest.TableOf(n.latest()).Totals()
	totals.Bytes = 0
	require.Equal(t, iceberg.Totals{Rows: 2, DeletedRows: 1, DataFiles: 1, DeleteFiles: 1}, totals)
	var found []row.Row
	require.NoError(t, n.latest().Scan(t.Context(), n.shape.Columns, func(r row.Row) error {
		found = append(found, append(row.Row{}, r...))
		return nil
	}))
	require.Equal(t, []row.Row{number(5), number(6)}, found)
}

func TestADraftTakesTheRowIndexAndHandsItBack(t *testing.T) {
	n := newNumbers(t)
	n.commitChanges(source.Insert, 1, 2, 3, 4, 5)
	n.commitChanges(source.Delete, 1)
	// From here on, building an index would fail.
	for _, path := range n.dataPaths() {
		if !strings.HasSuffix(path, "-deletes.parquet") {
			require.NoError(t, os.Remove(path))
		}
	}
	draft := n.openDraft()
	n.apply(draft, source.Delete, 2)
	n.apply(draft, source.Insert, 6)
	table := n.take(draft)
	n.apply(table, source.Delete, 3, 6)
	n.commit(table)
	n.commitChanges(source.Delete, 4)
}

func TestADiscardedDraftLeavesNoFile(t *testing.T) {
	n := newNumbers(t)
	n.commitChanges(source.Insert, 1, 2)
	before := n.dataPaths()
	for _, isFinished := range []bool{false, true} {
		draft := n.openDraft()
		n.apply(draft, source.Insert, 3)
		n.apply(draft, source.Delete, 1)
		require.NoError(t, draft.Spill())
		if isFinished {
			load, err := draft.Finish(t.Context())
			require.NoError(t, err)
			load.Release(t.Context(), false)
		} else {
			draft.Discard(t.Context())
		}
		require.Equal(t, before, n.dataPaths())
	}
}

func (n *numbers) save(load destination.Load, r row.Row) []byte {
	writer := load.NewWriter()
	require.NoError(n, writer.Write(n.Context(), r))
	saved, err := writer.Save(n.Context())
	require.NoError(n, err)
	return saved
}

func TestASavedFileMustStayAsItWas(t *testing.T) {
	n := newNumbers(t)
	load := n.latest().NewLoad()
	saved := n.save(load, number(1))
	path := n.dataPaths()[0]
	for _, size := range []int64{1 << 20, 10, 0} {
		require.NoError(t, os.Truncate(path, size))
		require.ErrorIs(t, n.latest().NewLoad().Restore(t.Context(), saved), destination.ErrLoadLost, size)
	}
	require.NoError(t, os.Remove(path))
	require.ErrorIs(t, load.Finish(t.Context()), destination.ErrLoadLost)
}

func TestSavedValuesNeverGoToAnotherColumn(t *testing.T) {
	n := newNumbers(t)
	with := func(name string) destination.Version {
		added := row.Column{Name: name, Type: row.Type{Kind: row.Int}}
		return n.host.Reshape(t, fake.Name("t"), []row.Column{n.shape.Columns[0], added})
	}
	saved := n.save(with("dropped").NewLoad(), append(number(1), number(2)...))
	require.NoError(t, with("dropped").NewLoad().Restore(t.Context(), saved))
	require.ErrorIs(t, with("other").NewLoad().Restore(t.Context(), saved), destination.ErrLoadLost)
	require.ErrorIs(t, n.latest().NewLoad().Restore(t.Context(), saved), destination.ErrLoadLost)

	saved = n.save(n.latest().NewLoad(), number(1))
	renamed := n.shape.Columns[0]
	renamed.Name = "renamed"
	require.NoError(t, n.host.Reshape(t, fake.Name("t"), []row.Column{renamed}).NewLoad().Restore(t.Context(), saved))
}
