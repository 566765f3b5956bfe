package iceberg

import (
	"context"
	"io"

	"serac/iceberg/layout"
	"serac/iceberg/parquet"
	"serac/internal/row"
)

// Span has the rows whose value in a column, an Int or a Long, is within two bounds.
type Span = parquet.Span

// ScanSpan is Scan for the rows in a span. It passes over files and row groups by their bounds.
func (t *Table) ScanSpan(ctx context.Context, columns []row.Column, span Span, visit RowVisitor) error {
	data, deleteFiles, err := t.Files(ctx)
	if err != nil {
		return err
	}
	data = pruneToSpan(data, span)
	_, deletes, err := t.Reader().ReadDeletes(ctx, DeletesFor(data, deleteFiles))
	if err != nil {
		return err
	}
	return t.Reader().ScanSpan(ctx, data, deletes, columns, span, visit)
}

// ScanSpan is Table.ScanSpan for some data files.
func (rd Reader) ScanSpan(
	ctx context.Context, data []File, deletes Deletes, columns []row.Column, span Span, visit RowVisitor,
) error {
	return rd.eachContent(ctx, pruneToSpan(data, span), func(file File, content io.ReaderAt) error {
		location := file.Location()
		deleted := deletes.In(location)
		isDeleted := func(position int64) bool { return deleted.Contains(uint32(position)) }
		read := func(from io.ReaderAt, to PositionVisitor) error {
			return parquet.ReadSpan(from, file.Bytes(), columns, span, isDeleted, to)
		}
		return watch(content, file, read, func(position int64, r row.Row) error {
			return visit(location, uint32(position), r)
		})
	})
}

func pruneToSpan(data []File, span Span) []File {
	return Prune(data, []layout.Filter{{Column: span.Column, Low: span.Low, High: span.High}})
}
