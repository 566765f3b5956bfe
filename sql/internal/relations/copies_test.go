package relations

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/internal/catalogdb"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/destination"
	heapdest "serac/replication/destination/heap"
	"serac/replication/source"
)

// feedsAll has a subscription for every name.
type feedsAll struct{ noSubscriptions }

func (feedsAll) CheckWritable(context.Context, iceberg.Name) error {
	return pgerror.New(pgerror.ObjectInUse, "a subscription feeds it")
}

func TestAHeapsSavedRowsLastAsLongAsItsSubscription(t *testing.T) {
	ctx := t.Context()
	s := openStore(t)
	name := iceberg.Name{Namespace: "public", Table: "t"}
	scope := begin(t, s)
	r, err := scope.CreateTable(ctx, name, []row.Column{{Name: "word", Type: row.Type{Kind: row.String}}}, nil)
	require.NoError(t, err)
	require.NoError(t, scope.Commit(ctx))
	newLoad := func() destination.Load {
		feed, err := s.NewFeed(r)
		require.NoError(t, err)
		return heapdest.Version{Stored: feed}.NewLoad()
	}
	writer := newLoad().NewWriter()
	require.NoError(t, writer.Write(ctx, row.Row{}.Append([]byte("saved"))))
	saved, err := writer.Save(ctx)
	require.NoError(t, err)

	s.subscriptions = feedsAll{}
	s.sweepCopies(ctx)
	require.NoError(t, os.RemoveAll(s.scratch.Dir()), "as at a restart")
	require.NoError(t, newLoad().Restore(ctx, saved))

	s.subscriptions = noSubscriptions{}
	s.sweepCopies(ctx)
	require.ErrorIs(t, newLoad().Restore(ctx, saved), destination.ErrLoadLost)
}

func TestAHeapTakesSavedListsAfterANewColumnAndScansSmallKeys(t *testing.T) {
	ctx := t.Context()
	s := openStore(t)
	text := row.Type{Kind: row.String}
	scope := begin(t, s)
	r, err := scope.CreateTable(ctx, iceberg.Name{Namespace: "public", Table: "t"}, []row.Column{
		{Name: "id", Type: row.Type{Kind: row.Int}, Postgres: row.PostgresType{Name: "smallint", OID: 21}},
		{Name: "tags", Type: row.ListOf(text)},
	}, nil)
	require.NoError(t, err)
	require.NoError(t, scope.Commit(ctx))
	feed, err := s.NewFeed(r)
	require.NoError(t, err)
	written := row.Row{}.Append([]byte{0, 0, 0, 7}).Append(row.Row{}.Append([]byte("tag")))
	writer := heapdest.Version{Stored: feed}.NewLoad().NewWriter()
	require.NoError(t, writer.Write(ctx, written))
	saved, err := writer.Save(ctx)
	require.NoError(t, err)

	// In files, the new column has the field id that the list's element had.
	_, feed, err = s.Reshape(ctx, r, append(slices.Clone(r.Columns), row.Column{Name: "new", Type: text}), nil)
	require.NoError(t, err)
	version := heapdest.Version{Stored: feed}
	load := version.NewLoad()
	require.NoError(t, load.Restore(ctx, saved))
	require.NoError(t, load.Finish(ctx))
	heaps := heapdest.New(s, openStaging(t))
	table := heaps.Open(version, source.Table{Columns: version.Columns()}, "t")
	require.NoError(t, table.AddLoad(load))
	change, err := table.Seal(ctx, false)
	require.NoError(t, err)
	commit, err := heaps.Prepare(ctx, []destination.Change{change})
	require.NoError(t, err)
	commit.Begin()
	require.NoError(t, catalogdb.Transact(ctx, s.db, commit.Record))
	commit.End(true)
	require.NoError(t, commit.Publish(ctx))
	require.NoDirExists(t, filepath.Join(s.copies.Dir(), r.Heap.ID))

	var found []row.Row
	everything := source.Span{Low: math.MinInt64, High: math.MaxInt64}
	require.NoError(t, table.Version().ScanSpan(ctx, version.Columns(), everything, func(stored row.Row) error {
		found = append(found, slices.Clone(stored))
		return nil
	}))
	require.Equal(t, []row.Row{written.AppendNull()}, found)
}
