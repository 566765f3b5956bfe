package fold

import (
	"context"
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
	"serac/replication/destination"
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
	batch   *Batch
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
	b := &bench{
		t:       t,
		catalog: catalog.New(db, warehouse),
		store:   store,
		from: source.Table{Identity: source.Identity{Key: []int{1}}, Partial: partial, Columns: []row.Column{
			{Name: "large", Type: row.Type{Kind: row.String}}, {Name: "key", Type: row.Type{Kind: keyKind}},
			{Name: "other", Type: row.Type{Kind: row.String}},
		}},
	}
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

// tableBase is the rows of an Iceberg table.
type tableBase struct{ *iceberg.Table }

func (b tableBase) ID() string { return fmt.Sprint(b.SnapshotID()) }

func (b tableBase) VersionName() string { return b.ID() }

func (b tableBase) NewReader(ctx context.Context) (Reader, error) {
	files, _, err := b.Files(ctx)
	return NewFileReader(b.Table, files, nil), err
}

func (b *bench) reopen() {
	b.batch = NewBatch(tableBase{b.table}, b.from, Config{FileTable: b.table, Staging: b.store, IndexName: "index"})
}

func (b *bench) apply(changes []source.Change) error {
	_, err := b.batch.Apply(b.t.Context(), changes)
	return err
}

func (b *bench) commit() {
	sealed, err := b.batch.SealFiles(b.t.Context(), false)
	require.NoError(b.t, err)
	if sealed != nil {
		pending, err := b.catalog.PrepareCommit(b.t.Context(), []iceberg.Change{sealed.Change})
		require.NoError(b.t, err)
		defer pending.Close()
		require.NoError(b.t, b.batch.SaveIndex(tableBase{pending.Versions()[0]}))
		versions, err := pending.Commit(b.t.Context(), nothingMore)
		require.NoError(b.t, err)
		b.table = versions[0]
		b.batch.Rebase(tableBase{b.table}, b.table)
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
	key := dice.Uint32N(keys)
	fresh := values{fmt.Sprint(dice.Int()), fmt.Sprint(dice.Int())}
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
	sent := fresh
	change := source.Change{Operation: source.Update}
	target := dice.Uint32N(keys)
	for i := range sent {
		if dice.IntN(3) > 0 {
			sent[i] = ""
			fresh[i] = old[i]
		}
	}
	if _, taken := model[target]; taken && !partial || dice.IntN(2) == 0 {
		target = key
	}
	if target != key || dice.IntN(2) == 0 {
		change.OldKey = keyCell(key)
	}
	change.New = newRow(target, sent)
	if exists {
		delete(model, key)
		model[target] = fresh
	}
	return change
}

func TestRandomChangesGiveTheRowsOfAModel(t *testing.T) {
	steps := 300
	if testing.Short() {
		steps = 25
	}
	for seed, keyKind := range []row.Kind{row.Int, row.Binary, row.Int, row.Binary, row.Int, row.Binary} {
		partial := seed == 2 || seed == 3
		moving := layout.Fields{{Column: "large", Transform: layout.Bucket, Size: 2}}
		layout := map[int]layout.Layout{
			4: {PartitionBy: moving},
			5: {PartitionBy: moving, SortBy: layout.Fields{{Column: "other", Transform: layout.Identity}}},
		}[seed]
		t.Run(fmt.Sprintf("%s key, partial %t, %v", keyKind, partial, layout), func(t *testing.T) {
			t.Parallel()
			b := newBench(t, keyKind, partial, layout)
			dice := rand.New(rand.NewPCG(uint64(seed), 0))
			model := map[uint32]values{}
			committed := map[uint32]values{}
			for range steps {
				var changes []source.Change
				for range dice.IntN(40) {
					changes = append(changes, randomChange(dice, model, partial))
				}
				require.NoError(t, b.apply(changes))
				switch dice.IntN(10) {
				case 0:
					require.NoError(t, b.batch.Spill())
				case 1: // a failure loses the batch
					b.batch.Discard(t.Context())
					b.reopen()
					model = maps.Clone(committed)
				case 2, 3, 4:
					b.commit()
					require.Equal(t, model, b.rows())
					committed = maps.Clone(model)
					if dice.IntN(2) == 0 {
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
		"delete of nothing": {nil, []source.Change{
			{Operation: source.Delete, OldKey: keyCell(1)},
		}, destination.ErrMissingRow},
		"update of nothing": {[]source.Change{insert}, []source.Change{
			{Operation: source.Update, New: newRow(2, values{"a", "b"})},
		}, destination.ErrMissingRow},
		"two stored rows": {[]source.Change{insert, insert}, []source.Change{
			{Operation: source.Delete, OldKey: keyCell(1)},
		}, destination.ErrDuplicateKey},
		"insert of a key in use": {
			[]source.Change{insert}, []source.Change{{Operation: source.Update, New: insert.New}, insert},
			destination.ErrDuplicateKey,
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, row.Int, false, layout.Layout{})
			require.NoError(t, b.apply(c.earlier))
			b.commit()
			require.ErrorIs(t, b.apply(c.changes), c.wanted)
		})
	}
}

func TestInsertsBuildNoIndex(t *testing.T) {
	b := newBench(t, row.Int, false, layout.Layout{})
	require.NoError(t, b.apply([]source.Change{{Operation: source.Insert, New: newRow(1, values{"a", "b"})}}))
	b.commit()
	require.Nil(t, b.store.OpenIndex("index", b.batch.indexVersion(b.batch.base)))
	require.NoError(t, b.apply([]source.Change{{Operation: source.Delete, OldKey: keyCell(1)}}))
	b.commit()
	require.NotNil(t, b.store.OpenIndex("index", b.batch.indexVersion(b.batch.base)))
}
