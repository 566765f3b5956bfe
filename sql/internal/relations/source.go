package relations

import (
	"context"
	"iter"

	"serac/iceberg"
	"serac/internal/row"
)

// StoredColumns implements query.Replicas.
func (s *Scope) StoredColumns(ctx context.Context) iter.Seq2[[]row.Column, error] {
	return func(yield func([]row.Column, error) bool) {
		for _, name := range s.Names() {
			if IsSystemSchema(name.Namespace) {
				continue
			}
			r, err := s.Relation(ctx, name)
			switch {
			case IsLost(err):
			case err != nil:
				yield(nil, err)
				return
			case r != nil && r.View == nil && !yield(r.Columns, nil):
				return
			}
		}
	}
}

// adjustmentsOf returns nil if all of a table's values are stored as they are.
func (s *Scope) adjustmentsOf(r *Relation) func(context.Context) (*iceberg.Table, error) {
	if !s.Has(r.Adjustments()) {
		return nil
	}
	return func(ctx context.Context) (*iceberg.Table, error) {
		side, err := s.Relation(ctx, r.Adjustments())
		if err != nil {
			return nil, err
		}
		return side.Iceberg, nil
	}
}
