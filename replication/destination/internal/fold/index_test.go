package fold

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg/layout"
	"serac/internal/row"
	"serac/replication/source"
)

// countedBase counts the scans of a base.
type countedBase struct {
	Base
	scans *int
}

func (b countedBase) Scan(ctx context.Context, columns []row.Column, visit func(string, uint32, row.Row) error) error {
	*b.scans++
	return b.Base.Scan(ctx, columns, visit)
}

func TestABatchThatHasClosedItsIndexScansOnlyIfItHasRemovedRows(t *testing.T) {
	b := newBench(t, row.Int, false, layout.Layout{})
	write := func(operation source.Operation, key uint32, value string) {
		require.NoError(t, b.apply([]source.Change{{Operation: operation, New: newRow(key, values{value, value})}}))
	}
	write(source.Insert, 1, "a")
	b.commit()
	write(source.Update, 1, "b")
	b.commit()

	scans := 0
	b.batch.base = countedBase{b.batch.base, &scans}
	write(source.Insert, 2, "c")
	b.batch.DropIndex()
	write(source.Update, 1, "d")
	write(source.Update, 2, "e")
	require.Zero(t, scans)

	b.batch.DropIndex()
	write(source.Update, 1, "f")
	require.Equal(t, 1, scans)
	b.commit()
	require.Equal(t, map[uint32]values{1: {"f", "f"}, 2: {"e", "e"}}, b.rows())
}
