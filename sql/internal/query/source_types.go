package query

import (
	"context"
	"iter"
	"slices"
	"strings"

	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/storage"
)

// Replicas is a Scope that can show what its tables know of their sources.
type Replicas interface {
	// StoredColumns yields the columns of one table after the other.
	StoredColumns(ctx context.Context) iter.Seq2[[]row.Column, error]
}

// sourceTypes implements scalar.Source. Serac keeps no catalog of its sources' types and collations: each column has
// its own. So a name is looked for in the statement's tables first, and only then in all others.
type sourceTypes struct {
	ctx   context.Context
	scope Scope
	// opened has the columns of the statement's tables so far.
	opened []row.PostgresType
	// fallback is nil until the default collation is needed.
	fallback *datum.Collation
}

// note adds a relation to those of the statement, and returns it with the newest labels of its enums.
func (s *sourceTypes) note(stored *Relation) *Relation {
	if stored.View != nil {
		return stored
	}
	current := *stored
	current.Columns = slices.Clone(stored.Columns)
	for i, c := range stored.Columns {
		current.Columns[i].Postgres = s.withNewestLabels(c.Postgres)
		s.opened = append(s.opened, current.Columns[i].Postgres)
	}
	return &current
}

// findInReplicas returns the first column of any table that came from a source and passes a test.
func (s *sourceTypes) findInReplicas(test func(row.PostgresType) bool) (row.PostgresType, bool) {
	replicas, canList := s.scope.(Replicas)
	if !canList {
		return row.PostgresType{}, false
	}
	for columns, err := range replicas.StoredColumns(s.ctx) {
		for _, c := range scalar.Must(columns, err) {
			if !c.Postgres.Declared && test(c.Postgres) {
				return c.Postgres, true
			}
		}
	}
	return row.PostgresType{}, false
}

func (s *sourceTypes) find(test func(row.PostgresType) bool) (row.PostgresType, bool) {
	if i := slices.IndexFunc(s.opened, test); i >= 0 {
		return s.opened[i], true
	}
	return s.findInReplicas(test)
}

// openedDefault is the default collation of the statement's first table that has a source.
func (s *sourceTypes) openedDefault() row.Collation {
	if i := slices.IndexFunc(s.opened, storage.HasDefaultCollation); i >= 0 {
		return s.opened[i].DefaultCollation
	}
	return row.Collation{}
}

// DefaultCollation goes by the server's first replica in a statement that has no table.
func (s *sourceTypes) DefaultCollation() *datum.Collation {
	if s.fallback != nil {
		return s.fallback
	}
	definition := s.openedDefault()
	if len(s.opened) == 0 {
		first, _ := s.findInReplicas(func(t row.PostgresType) bool { return t.Name != "" })
		definition = first.DefaultCollation
	}
	s.fallback = datum.NewCollation(definition, datum.FromDatabase)
	return s.fallback
}

func (s *sourceTypes) Collation(schema, name string) *datum.Collation {
	column, found := s.find(func(t row.PostgresType) bool {
		return t.Collation.Name == name && (schema == "" || t.Collation.Schema == schema)
	})
	if !found {
		return nil
	}
	return storage.CollationOf(column)
}

func (s *sourceTypes) Type(schema, name string) (datum.Type, bool) {
	isNamed := func(qualified string) bool {
		own, found := strings.CutSuffix(qualified, "."+QuoteName(name))
		return found && (schema == "" || own == QuoteName(schema))
	}
	i := slices.IndexFunc(s.opened, func(t row.PostgresType) bool {
		return t.OID == 0 && (isNamed(t.Base) || isNamed(strings.TrimSuffix(t.Name, "[]")))
	})
	if i >= 0 {
		return storage.SourceType(s.opened[i]), true
	}
	column, found := s.findInReplicas(func(t row.PostgresType) bool {
		return isNamed(t.Base) && storage.SourceType(t).HasOwnOID()
	})
	return storage.SourceType(column), found
}

// withNewestLabels gives an enum in a user's table the labels that its source has added since the table was made.
func (s *sourceTypes) withNewestLabels(own row.PostgresType) row.PostgresType {
	if !own.Declared || own.Labels == "" {
		return own
	}
	replica, found := s.findInReplicas(func(t row.PostgresType) bool {
		if t.Base != own.Base || t.Labels == "" {
			return false
		}
		newer := datum.NewEnum(t.Labels)
		return !slices.ContainsFunc(own.Labels.List(), func(label string) bool { return !newer.Has(label) })
	})
	if found {
		own.Labels = replica.Labels
	}
	return own
}
