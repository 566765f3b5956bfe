package relations

import (
	"context"
	"fmt"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
)

// openWithChildren is open for a query, which also reads the tables under a parent. As in Postgres, the reader needs
// no privilege on those. The parent's owner needs it, as the owner of a view would.
func (s *Scope) openWithChildren(ctx context.Context, name iceberg.Name, reader access.ID) (*query.Relation, error) {
	own, err := s.open(ctx, name, reader)
	if own == nil || err != nil {
		return own, err
	}
	table := s.read[name]
	view := table
	if !table.IsPartitioned() {
		if view, err = s.Relation(ctx, table.childrenView()); view == nil {
			return own, err
		}
	}
	members := []*query.Relation{own}
	for _, child := range view.View.Parent.Children {
		name, found, err := s.findChild(ctx, child)
		if err != nil {
			return nil, err
		}
		if !found {
			continue
		}
		member, err := s.open(ctx, name, s.Access().ACL(table.Object()).Owner)
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	united, disputed := query.Unite(members, view.Columns)
	// The warnings wait for Authorize, which is not called for a query with ONLY.
	united.Authorize = func(columns []string) error {
		s.warnOfParent(name, view.View.Parent, disputed)
		for _, member := range members {
			if err := member.Authorize(columns); err != nil {
				return err
			}
		}
		return nil
	}
	return united, nil
}

func (s *Scope) warnOfParent(name iceberg.Name, parent *Parent, disputed []string) {
	if parent.Changing {
		s.warn(pgerror.New(pgerror.GeneralWarning,
			"table %q is not up to date: the tables under it have changed since the last batch", name))
	}
	if parent.Retired {
		s.warn(pgerror.New(pgerror.GeneralWarning,
			"table %q is not up to date: its source was dropped, or is no longer published", name).
			WithHint("It reads the partitions that it had last. DROP VIEW removes it, and keeps those."))
	}
	if len(parent.Lacks) > 0 {
		s.warn(pgerror.New(pgerror.GeneralWarning, "table %q lacks the rows of %s", name, listSome(parent.Lacks)).
			WithHint("Add such a table to the publication. If it is there, serac.tables says why it is left out."))
	}
	if len(disputed) > 0 {
		s.warn(pgerror.New(pgerror.GeneralWarning, "table %q is read without column %s", name, listSome(disputed)).
			WithDetail("The tables under it do not all have that yet, or not with one type."))
	}
}

func listSome(names []string) string {
	const most = 3
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%q", name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-most)
	}
	return strings.Join(quoted, ", ")
}

func (s *Scope) warn(warning *pgerror.Error) {
	if !slices.ContainsFunc(s.warnings, func(other *pgerror.Error) bool { return *other == *warning }) {
		s.warnings = append(s.warnings, warning)
	}
}

// Warnings are about the parent tables that the statement reads. They are complete once its query has been authorized.
func (s *Scope) Warnings() []*pgerror.Error { return s.warnings }

// query returns a parent's definition as the system catalogs show it. It cannot be run, since it does not match the
// children's columns by name.
func (p *Parent) query() *pg_query.SelectStmt {
	var parts []*pg_query.SelectStmt
	for _, child := range p.Children {
		parts = append(parts, syntax.SelectColumns(nil, &pg_query.RangeVar{
			Schemaname: child.Name.Namespace,
			Relname:    child.Name.Table,
			Location:   -1,
		}))
	}
	if len(parts) == 0 {
		return syntax.Select(nil)
	}
	return unionAll(parts)
}
