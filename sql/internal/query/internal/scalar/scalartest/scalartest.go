// Package scalartest has what the tests of the translation share.
package scalartest

import (
	"time"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/scalar"
)

// source is a database that sorts by code point, and defines nothing.
type source struct{}

func (source) DefaultCollation() *datum.Collation {
	return datum.NewCollation(row.Collation{}, datum.FromSerac)
}

func (source) Collation(_, _ string) *datum.Collation { return nil }

func (source) Type(_, _ string) (datum.Type, bool) { return datum.Type{}, false }

// NewBuilder returns a builder for a session in UTC, which has no settings and no system catalogs.
func NewBuilder() *scalar.Builder {
	return &scalar.Builder{
		Clock:     datum.Clock{Zone: time.UTC},
		Functions: duck.NewFunctions(),
		Setting:   func(string) (string, bool) { return "", false },
		Catalog:   func(string) *scalar.CatalogFunction { return nil },
		Source:    source{},
	}
}

// Column returns a value that is no constant.
func Column(name string, t datum.Type) scalar.Expr {
	return scalar.Expr{SQL: `"` + name + `"`, Type: t}
}

// Untyped returns a literal in quotes.
func Untyped(text string) scalar.Expr { return scalar.Literal(datum.Unknown, text) }

// Code returns the SQLSTATE that a translation fails with, or "".
func Code(translate func()) string {
	if err := scalar.Catch(translate); err != nil {
		return pgerror.From(err, "no code").Code
	}
	return ""
}
