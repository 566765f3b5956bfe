package fold

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/catalog"
	"serac/iceberg/layout"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
	"serac/internal/row"
	"serac/replication/internal/target"
	"serac/replication/source"
	"serac/staging"
)

// bench is a table (large, key, other) with everything that a replica needs.
type bench struct {
	t       *testing.T
	catalog *catalog.Catalog
	store   *staging.Store
	from    source.Table
	table   *iceberg.Table
	replica *Replica
}

func nothingMore(*sql.Tx) error { return nil }

func newBench(t *testing.T, keyKind row.Kind, partial bool, layout layout.Layout) *bench {
	db, err := catalogdb.Open(t.Context(), filepath.Join(t.TempDir(), "catalog.db"))
	require.NoError(t, err)
	warehouse, err := warehouse.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	store, err := staging.Open(t.TempDir(), staging.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(store.Close(), warehouse.Close(), db.Close())) })
	b := &bench{t: t, catalog: catalog.New(db, warehouse), store: store, from: source.Table{Identity: source.Identity{Key: []int{1}}, Partial: partial, Columns: []row.Column{
		{Name: "large", Type: row.Type{Kind: row.String}}, {Name: "key", Type: row.Type{Kind: keyKind}}, {Name: "other", Type: row.Type{Kind: row.String}},
	}}}
	table, err := iceberg.NewTableWith(warehouse, iceberg.Name{Namespace: "n", Table: "t"}, b.from.Columns, layout)
	require.NoError(t, err)
	require.NoError(t, b.catalog.Create(t.Context(), []*iceberg.Table{table}, nothingMore))
	view, err := b.catalog.State(t.Context())
	require.NoError(t, err)
	b.table, err = view.Table(t.Context(), table.Name)
	require.NoError(t, err)
	b.reopen()
	return b
}

func (b *bench) reopen() {
	b.replica = NewReplica(&target.Target{Table: b.table}, b.from, b.store, "index")
}

func (b *bench) commit() {
	change, err := b.replica.Finish(b.t.Context())
	require.NoError(b.t, err)
	if change != nil {
		versions, err := b.catalog.Commit(b.t.Context(), []iceberg.Change{*change}, nothingMore)
		require.NoError(b.t, err)
		b.table = versions[0]
		b.replica.Committed(b.table)
	}
}

// values are a row's two other columns. An empty one stands for "unchanged".
type values [2]string

func (b *bench) rows() map[uint32]values {
	rows := map[uint32]values{}
	require.NoError(b.t, b.table.Scan(b.t.Context(), b.table.Columns, func(_ string, _ uint32, r row.Row) error {
		cells := r.Cells(nil)
		key := binary.BigEndian.Uint32(cells[1].Value())
		require.NotContains(b.t, rows, key)
		rows[key] = values{string(cells[0].Value()), string(cells[2].Value())}
		return nil
	}))
	return rows
}

func keyCell(key uint32) row.Row { return row.Row{}.Append(binary.BigEndian.AppendUint32(nil, key)) }

func newRow(key uint32, v values) row.Row {
	cell := func(value string) row.Row {
		if value == "" {
			return row.Row{}.AppendUnchanged()
		}
		return row.Row{}.Append([]byte(value))
	}
	return slices.Concat(cell(v[0]), keyCell(key), cell(v[1]))
}

// randomChange makes a change that the source could have sent, and applies it to the model.
func randomChange(dice *rand.Rand, model map[uint32]values, partial bool) source.Change {
	const keys = 40
	key, fresh := dice.Uint32N(keys), values{fmt.Sprint(dice.Int()), fmt.Sprint(dice.Int())}
	old, exists := model[key]
	switch choice := dice.IntN(300); {
	case choice == 0:
		clear(model)
		return source.Change{Operation: source.Truncate}
	case !exists && !partial, partial && choice < 100:
		model[key] = fresh
		return source.Change{Operation: source.Insert, New: newRow(key, fresh)}
	case choice%4 == 0:
		delete(model, key)
		return source.Change{Operation: source.Delete, OldKey: keyCell(key)}
	}
	sent, change, target := fresh, source.Change{Operation: source.Update}, dice.Uint32N(keys)
	for i := range sent {
		if dice.IntN(3) > 0 {
			sent[i], fresh[i] = "", old[i]
		}
	}
	if _, taken := model[target]; taken && !partial || dice.IntN(2) == 0 {
		target = key
	}
	if target != key || dice.IntN(2) == 0 {
		change.OldKey = keyCell(key)
	}
	if change.New = newRow(target, sent); exists {
		delete(model, key)
		model[target] = fresh
	}
	return change
}

func TestRandomChangesGiveTheRowsOfAModel(t *testing.T) {
	for seed, keyKind := range []row.Kind{row.Int, row.Binary, row.Int, row.Binary, row.Int, row.Binary} {
		partial, moving := seed == 2 || seed == 3, layout.Fields{{Column: "large", Transform: layout.Bucket, Size: 2}}
		layout := map[int]layout.Layout{4: {PartitionBy: moving}, 5: {PartitionBy: moving, SortBy: layout.Fields{{Column: "other", Transform: layout.Identity}}}}[seed]
		t.Run(fmt.Sprintf("%s key, partial %t, %v", keyKind, partial, layout), func(t *testing.T) {
			t.Parallel()
			b, dice := newBench(t, keyKind, partial, layout), rand.New(rand.NewPCG(uint64(seed), 0))
			model, committed := map[uint32]values{}, map[uint32]values{}
			for range 300 {
				var changes []source.Change
				for range dice.IntN(40) {
					changes = append(changes, randomChange(dice, model, partial))
				}
				require.NoError(t, b.replica.Apply(t.Context(), changes))
				switch dice.IntN(10) {
				case 0:
					require.NoError(t, b.replica.Spill())
				case 1: // a failure loses the batch
					b.replica.Discard(t.Context())
					b.reopen()
					model = maps.Clone(committed)
				case 2, 3, 4:
					b.commit()
					require.Equal(t, model, b.rows())
					if committed = maps.Clone(model); dice.IntN(2) == 0 {
						b.reopen()
					}
				}
			}
		})
	}
}

func TestChangesThatCannotBeRightAreErrors(t *testing.T) {
	insert := source.Change{Operation: source.Insert, New: newRow(1, values{"a", "b"})}
	for name, c := range map[string]struct {
		earlier, changes []source.Change
		wanted           error
	}{
		"delete of nothing": {nil, []source.Change{{Operation: source.Delete, OldKey: keyCell(1)}}, ErrMissingRow},
		"update of nothing": {[]source.Change{insert}, []source.Change{{Operation: source.Update, New: newRow(2, values{"a", "b"})}}, ErrMissingRow},
		"two stored rows":   {[]source.Change{insert, insert}, []source.Change{{Operation: source.Delete, OldKey: keyCell(1)}}, ErrDuplicateKey},
		"insert of a key in use": {
			[]source.Change{insert}, []source.Change{{Operation: source.Update, New: insert.New}, insert}, ErrDuplicateKey,
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, row.Int, false, layout.Layout{})
			require.NoError(t, b.replica.Apply(t.Context(), c.earlier))
			b.commit()
			require.ErrorIs(t, b.replica.Apply(t.Context(), c.changes), c.wanted)
		})
	}
}

func TestInsertsBuildNoIndex(t *testing.T) {
	b := newBench(t, row.Int, false, layout.Layout{})
	require.NoError(t, b.replica.Apply(t.Context(), []source.Change{{Operation: source.Insert, New: newRow(1, values{"a", "b"})}}))
	b.commit()
	require.Nil(t, b.store.Index("index", b.replica.indexVersion()))
	require.NoError(t, b.replica.Apply(t.Context(), []source.Change{{Operation: source.Delete, OldKey: keyCell(1)}}))
	b.commit()
	require.NotNil(t, b.store.Index("index", b.replica.indexVersion()))
}
