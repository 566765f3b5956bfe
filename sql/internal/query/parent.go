package query

import (
	"context"
	"fmt"
	"slices"

	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/storage"
	"serac/sql/internal/query/internal/translate"
)

// Unite returns a parent that reads its members as one table, matching their columns by name. The first member has the
// parent's own rows, if any, and its name and columns. A child that lacks one of those has NULL there, unless the
// column is among the inherited ones. No value is guessed: a column that the members disagree on is left out, and
// named.
func Unite(members []*Relation, inherited []row.Column) (united *Relation, disputed []string) {
	own := members[0]
	united = &Relation{Name: own.Name, Members: members}
	for _, wanted := range own.Columns {
		var found []row.Column
		complete := true
		for _, member := range members {
			if member.isEmpty() {
				continue
			}
			if i := row.IndexOf(member.Columns, wanted.Name); i >= 0 {
				found = append(found, member.Columns[i])
			} else {
				complete = false
			}
		}
		column, agreed := commonColumn(wanted, found)
		if !agreed || !complete && row.IndexOf(inherited, wanted.Name) >= 0 {
			disputed = append(disputed, wanted.Name)
			continue
		}
		column.Identifier = wanted.Identifier
		united.Columns = append(united.Columns, column)
	}
	return united, disputed
}

func (r *Relation) isEmpty() bool { return r.Iceberg == nil && r.Heap == nil }

// commonColumn returns one that holds the values of all that were found: the wanted one if it can, or else one of
// those. They differ while a migration has copied some partitions again, and not yet the others.
func commonColumn(wanted row.Column, found []row.Column) (_ row.Column, agreed bool) {
	for _, candidate := range slices.Concat([]row.Column{wanted}, found) {
		if !slices.ContainsFunc(found, func(c row.Column) bool { return !holds(candidate, c) }) {
			return candidate, true
		}
	}
	return row.Column{}, false
}

// holds reports whether every value of one column is the same value in a wide one.
func holds(wide, c row.Column) bool {
	if wide.Type != c.Type {
		return c.Type.PromotesTo(wide.Type)
	}
	from := storage.TypeOf(c).Element()
	to := storage.TypeOf(wide).Element()
	switch {
	case from.Is(datum.Int2) && to.Is(datum.Int4),
		from.Is(datum.Text, datum.Varchar) && to.Is(datum.Text, datum.Varchar):
		return true
	default:
		return from.OID == to.OID && (from.OID != 0 || wide.Postgres.Name == c.Postgres.Name)
	}
}

func (t *table) openMembers(ctx context.Context, data bool) error {
	for _, member := range t.stored.Members {
		opened, err := openTable(ctx, member, data)
		if err != nil {
			return err
		}
		t.members = append(t.members, opened.(*table))
	}
	return nil
}

// Only implements translate.Parent.
func (t *table) Only() translate.Table {
	if t.members == nil {
		return t
	}
	// A view may know the parent under an earlier name.
	own := t.members[0]
	own.stored.Name = t.stored.Name
	return own
}

// scanMembers returns a query of the rows of all members.
// Each skips the files that the statement's conditions rule out.
func (s *scanner) scanMembers(ctx context.Context, t *table, scan *translate.Scan) (string, error) {
	var parts []string
	for _, member := range t.members {
		if member.stored.isEmpty() {
			continue
		}
		part, err := s.scanMember(ctx, t, member, len(parts), scan)
		if err != nil {
			return "", err
		}
		parts = append(parts, part)
	}
	if parts == nil {
		return scanNothing(t, scan.Columns, nil, filePosition(scan, "0", "0")...), nil
	}
	return unionAll(parts), nil
}

func (s *scanner) scanMember(
	ctx context.Context, parent, member *table, turn int, scan *translate.Scan,
) (string, error) {
	own := &translate.Scan{Table: member, Columns: make([]string, len(member.columns)), Ranges: scan.Ranges}
	var values []string
	for number, name := range scan.Columns {
		if name == "" {
			continue
		}
		column := parent.stored.Columns[number]
		value := "NULL"
		i := row.IndexOf(member.stored.Columns, column.Name)
		if i >= 0 {
			own.Columns[i] = name
			value = name
		}
		// The ranges are in the parent's types.
		if i < 0 || member.stored.Columns[i].Type != column.Type {
			own.Ranges = nil
		}
		values = append(values,
			fmt.Sprintf("CAST(%s AS %s) AS %s", value, duck.TypeName(storage.ParquetType(column)), name))
	}
	if scan.Position != "" {
		// The member's turn goes above the 64 bits of its own positions.
		own.Position = scan.Position
		values = append(values, fmt.Sprintf("(CAST(%d AS HUGEINT) << 64) + %s AS %[2]s", turn, scan.Position))
	}
	rows, err := s.scanWithPosition(ctx, own)
	return "SELECT " + selectList(values) + " FROM (" + rows + ")", err
}

// unionAll is balanced, since DuckDB limits the depth of a statement.
func unionAll(parts []string) string {
	half := len(parts) / 2
	if half == 0 {
		return parts[0]
	}
	return "(" + unionAll(parts[:half]) + ") UNION ALL (" + unionAll(parts[half:]) + ")"
}
