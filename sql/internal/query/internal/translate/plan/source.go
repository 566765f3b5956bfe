package plan

import (
	"slices"

	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate/roworder"
)

// Source is an item of FROM.
type Source struct {
	// Columns are set for a subquery.
	Columns []Column
	Order   roworder.Order
	// Write returns the SQL. It is called after the keys of the order have been used, and takes no request for them.
	Write func(Request) string
	// LeftRowID, unless it is "", names the column by which it needs to tell the rows on its left apart.
	LeftRowID string

	// canSort reports whether Write follows a request for sorted rows. For streams, see Query.
	canSort, streams func() bool
	// isLateral is set if it uses columns of the items on its left.
	isLateral bool
}

// Table returns the rows of a stored table. position names a column that grows in the order in which they are stored.
func Table(name string, position func() string) Source {
	return Source{
		Order:   roworder.Order{{SQL: position, Direction: roworder.Ascending}},
		Write:   func(Request) string { return name },
		canSort: always,
		streams: always,
	}
}

// Subquery makes an item of FROM of a query.
func (p *Planner) Subquery(q Query) Source {
	return p.renamed(q, func(r Request) string { return "(" + q.Write(r) + ")" })
}

// renamed gives new names to the columns and keys of a query. write returns its rows as an item of FROM.
func (p *Planner) renamed(q Query, write func(Request) string) Source {
	from := Source{canSort: always, streams: q.streams}
	var names, hidden []string
	for i, c := range q.Columns {
		names = append(names, p.NewName("c"))
		from.Columns = append(from.Columns, Column{scalar.Expr{SQL: names[i], Type: c.Type.AsColumn()}, c.Name})
	}
	if len(names) == 0 {
		names = []string{p.NewName("c")}
	}
	var usesKeys bool
	for _, key := range q.order {
		name := p.NewName("c")
		key.SQL = roworder.OnColumn(name, key.Certainty, &usesKeys).SQL
		i := slices.IndexFunc(q.Columns, func(c Column) bool { return c.SQL == key.Value })
		if i >= 0 && key.Value != "" {
			key.Value = names[i]
		}
		hidden = append(hidden, name)
		from.Order = append(from.Order, key)
	}
	from.Write = func(r Request) string {
		r.keys = usesKeys
		r.keepsVolatile = true
		if !usesKeys {
			hidden = nil
		}
		return write(r) + " AS " + p.NewName("t") + "(" + commas(slices.Concat(names, hidden)) + ")"
	}
	return from
}

// Lateral returns the source as one that uses the items on its left, and is therefore written for a fixed request.
func (s Source) Lateral(correlated Request) Source {
	s.isLateral = true
	return s.writtenFor(correlated)
}

func (s Source) writtenFor(r Request) Source {
	write := s.Write
	s.LeftRowID = r.OuterRow
	s.Write = func(Request) string { return write(r) }
	return s
}

// RepeatedForLeft has a whole join computed anew for each row on its left.
func (p *Planner) RepeatedForLeft(join Source) Source {
	if join.LeftRowID == "" {
		join.LeftRowID = p.NewName("c")
	}
	return join.writtenFor(Request{IsCorrelated: true, OuterRow: join.LeftRowID})
}

// WithRowID gives the rows a column that tells them apart, unless id is "".
func (s Source) WithRowID(id string) Source {
	if id == "" {
		return s
	}
	write := s.Write
	s.Write = func(r Request) string { return "(SELECT *" + withRowID(" FROM "+write(r), id, r) + ")" }
	return s
}

// JoinKind is how two sources are joined, as SQL.
type JoinKind string

// The kinds of join. A CommaJoin has no condition.
const (
	CommaJoin JoinKind = ", "
	InnerJoin JoinKind = " JOIN "
	LeftJoin  JoinKind = " LEFT JOIN "
	RightJoin JoinKind = " RIGHT JOIN "
	FullJoin  JoinKind = " FULL JOIN "
)

// Join returns two sources as one.
func (p *Planner) Join(kind JoinKind, left, right Source, on string) Source {
	left = left.WithRowID(right.LeftRowID)
	write := func(r Request) string {
		// DuckDB has no full join of correlated items.
		if kind == FullJoin {
			r.OuterRow = ""
		}
		sql := left.Write(r) + string(kind) + right.Write(r)
		if kind != CommaJoin {
			sql = "(" + sql + " ON " + on + ")"
		}
		p.Spend(sql)
		return sql
	}
	return Source{
		Order:     joinOrder(kind, left, right),
		Write:     write,
		LeftRowID: left.LeftRowID,
		canSort:   never,
		streams:   never,
		isLateral: left.isLateral || right.isLateral,
	}
}

// joinOrder is the order of a nested loop. Unless the join is lateral, Postgres is free to choose another.
func joinOrder(kind JoinKind, left, right Source) roworder.Order {
	outer := left.Order
	inner := right.Order
	if kind == RightJoin {
		outer, inner = inner, outer
	}
	// A left join keeps the order of a long series, since that is how one is searched for its first gap.
	hasLongSeries := slices.ContainsFunc(outer, func(key roworder.Key) bool { return key.IsLongSeries })
	if kind != LeftJoin && !right.isLateral && hasLongSeries {
		outer = outer.Clamped(roworder.Arbitrary, roworder.Likely)
	}
	if right.isLateral || len(outer) == 0 || outer.Certainty() > roworder.Arbitrary {
		return slices.Concat(outer, inner)
	}
	inner = inner.Clamped(roworder.Arbitrary, roworder.Likely)
	if (kind == InnerJoin || kind == CommaJoin) && inner.Certainty() > roworder.Arbitrary {
		return slices.Concat(inner, outer)
	}
	return slices.Concat(outer, inner)
}
