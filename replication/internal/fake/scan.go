package fake

import (
	"encoding/binary"
	"math"
	"slices"

	"serac/iceberg"
	"serac/internal/row"
	"serac/replication/source"
)

// project is Project, and widens the values of columns that have been promoted.
func project(r row.Row, from, to []row.Column) (projected row.Row) {
	for i, cell := range Project(r, from, to).Cells(nil) {
		at := slices.IndexFunc(from, func(c row.Column) bool { return c.FieldID == to[i].FieldID })
		if cell.IsNull() || from[at].Type.Kind == to[i].Type.Kind || !from[at].Type.PromotesTo(to[i].Type) {
			projected = append(projected, cell...)
			continue
		}
		narrow := binary.BigEndian.Uint32(cell.Value())
		wide := uint64(int32(narrow))
		if to[i].Type.Kind == row.Double {
			wide = math.Float64bits(float64(math.Float32frombits(narrow)))
		}
		projected = projected.Append(binary.BigEndian.AppendUint64(nil, wide))
	}
	return projected
}

func projectAll(rows []row.Row, from, to []row.Column) (projected []row.Row) {
	for _, r := range rows {
		projected = append(projected, project(r, from, to))
	}
	return projected
}

func scanRows(rows []row.Row, from, to []row.Column, visit func(row.Row) error) error {
	for _, r := range rows {
		if err := visit(project(r, from, to)); err != nil {
			return err
		}
	}
	return nil
}

// within keeps the rows outside a span from a visitor.
func within(columns []row.Column, span source.Span, visit func(row.Row) error) func(row.Row) error {
	wanted := iceberg.Span{Column: columns[span.Column], Low: span.Low, High: span.High}
	return func(r row.Row) error {
		if !wanted.Has(r.Cells(nil)[span.Column]) {
			return nil
		}
		return visit(r)
	}
}
