package query

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// Replicas is a Scope that can show what its tables know of their sources.
type Replicas interface {
	// StoredColumns yields the columns of one table after the other.
	StoredColumns(ctx context.Context) iter.Seq2[[]row.Column, error]
}

// source implements scalar.Source. Serac keeps no catalog of its sources' types and collations: each column has its
// own. So a name is looked for in the statement's tables first, and only then in all others.
type source struct {
	ctx   context.Context
	scope Scope
	// opened has the columns of the statement's tables so far.
	opened []row.PostgresType
	// fallback is nil until the default collation is needed.
	fallback *datum.Collation
}

// note adds a relation to those of the statement, and returns it with the newest labels of its enums.
func (s *source) note(stored *Relation) *Relation {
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
func (s *source) findInReplicas(test func(row.PostgresType) bool) (row.PostgresType, bool) {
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

func (s *source) find(test func(row.PostgresType) bool) (row.PostgresType, bool) {
	if i := slices.IndexFunc(s.opened, test); i >= 0 {
		return s.opened[i], true
	}
	return s.findInReplicas(test)
}

func hasDefaultCollation(t row.PostgresType) bool { return t.DefaultCollation != row.Collation{} }

// openedDefault is the default collation of the statement's first table that has a source.
func (s *source) openedDefault() row.Collation {
	if i := slices.IndexFunc(s.opened, hasDefaultCollation); i >= 0 {
		return s.opened[i].DefaultCollation
	}
	return row.Collation{}
}

// DefaultCollation goes by the server's first replica in a statement that has no table.
func (s *source) DefaultCollation() *datum.Collation {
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

func (s *source) Collation(schema, name string) *datum.Collation {
	column, found := s.find(func(t row.PostgresType) bool {
		return t.Collation.Name == name && (schema == "" || t.Collation.Schema == schema)
	})
	if !found {
		return nil
	}
	return collationOf(column)
}

func (s *source) Type(schema, name string) (datum.Type, bool) {
	isNamed := func(qualified string) bool {
		own, found := strings.CutSuffix(qualified, "."+QuoteName(name))
		return found && (schema == "" || own == QuoteName(schema))
	}
	i := slices.IndexFunc(s.opened, func(t row.PostgresType) bool {
		return t.OID == 0 && (isNamed(t.Base) || isNamed(strings.TrimSuffix(t.Name, "[]")))
	})
	if i >= 0 {
		return sourceType(s.opened[i]), true
	}
	column, found := s.findInReplicas(func(t row.PostgresType) bool { return isNamed(t.Base) && sourceType(t).HasOwnOID() })
	return sourceType(column), found
}

// withNewestLabels gives an enum in a user's table the labels that its source has added since the table was made.
func (s *source) withNewestLabels(own row.PostgresType) row.PostgresType {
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

// sourceType is a type that the source defines, or the element of an array of one.
func sourceType(t row.PostgresType) datum.Type {
	described := datum.Type{Opaque: cmp.Or(t.Base, strings.TrimSuffix(t.Name, "[]")), Enum: datum.NewEnum(t.Labels), Modifier: -1}
	described.Unreadable = t.Base != "" && !described.HasOwnOID()
	if t.Collation.Name != "" {
		described.Collation = collationOf(t)
	}
	return described
}

// collationOf returns that of a column whose type has one.
func collationOf(t row.PostgresType) *datum.Collation {
	switch {
	case t.Collation.Name != "":
		return datum.NewCollation(t.Collation, datum.FromColumn)
	case hasDefaultCollation(t):
		return datum.NewCollation(t.DefaultCollation, datum.FromDatabase)
	}
	return datum.NewCollation(row.Collation{}, datum.FromSerac)
}

// ICULocale returns the locale by which queries sort under a collation, or "" if they sort by code point.
func ICULocale(c row.Collation) string { return datum.ICULocale(c) }

// OwnOIDs returns the OIDs that clients get for a column's type and for an array of it, or zeros unless that is an enum
// or citext.
func OwnOIDs(t row.PostgresType) (element, array uint32) {
	own := sourceType(t)
	if t.OID != 0 || !own.HasOwnOID() {
		return 0, 0
	}
	element, _ = own.Described()
	array, _ = own.List().Described()
	return element, array
}
