// Package ddl runs CREATE, ALTER and DROP of the user's own tables, views and schemas.
package ddl

import (
	"serac/sql/internal/command/dcl"
	"serac/sql/internal/command/dml"
	"serac/sql/internal/command/resolve"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
)

// Runner runs one statement, within relations.Transaction.Change.
type Runner struct {
	Engine *query.Engine
	Scope  *relations.Scope
	Names  *resolve.Resolver
	// Rows fills new tables and columns, and checks new constraints against the rows.
	Rows *dml.Writer
	// Roles runs OWNER TO, which may be one of the parts of an ALTER TABLE.
	Roles *dcl.Runner
}
