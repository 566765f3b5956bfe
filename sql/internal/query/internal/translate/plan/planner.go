// Package plan writes the DuckDB SQL for queries whose names and types have been resolved. It sees no parse tree.
//
// A plan is built from the inside out: a Source is an item of FROM, a Selection puts the steps of a SELECT on a
// Source, and the resulting Query can be a Source again. It is then written from the outside in. Each step first writes
// its own clauses, and passes a Request to the steps below with what those clauses need. So a subquery has hidden
// columns for the order of its rows only if something above it sorts by them.
package plan

import (
	"context"
	"fmt"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/scalar"
)

const (
	// MaxColumns is Postgres's limit on a select list.
	MaxColumns = 1664
	// maxWork bounds the bytes of SQL that are written and copied, since some clauses are translated twice.
	maxWork = 16 * scalar.MaxSQLBytes
)

// Planner makes the plans of one statement. It hands out their names, and bounds the work.
type Planner struct {
	ctx         context.Context
	b           *scalar.Builder
	names, work int
}

// NewPlanner returns a planner that fails the translation once ctx ends.
func NewPlanner(ctx context.Context, b *scalar.Builder) *Planner { return &Planner{ctx: ctx, b: b} }

// NewName returns a quoted name that is no part of any other.
func (p *Planner) NewName(prefix string) string {
	p.names++
	return fmt.Sprintf(`"%s%d"`, prefix, p.names)
}

// Spend accounts for a piece of SQL, and fails if the statement has become too large.
func (p *Planner) Spend(sql string) {
	const perNode = 256
	if err := p.ctx.Err(); err != nil {
		scalar.Fail(err)
	}
	scalar.CheckSize(len(sql))
	p.work += perNode + len(sql)
	if p.work > maxWork {
		scalar.Failf(pgerror.StatementTooComplex, "the statement is too complex to translate")
	}
}

// CheckColumnCount fails if a select list is too long.
func CheckColumnCount(count int) {
	if count > MaxColumns {
		scalar.Failf(pgerror.TooManyColumns, "target lists can have at most %d entries", MaxColumns)
	}
}
