// Package dcl runs the statements on roles, privileges and owners. Package access has the rules that they follow.
package dcl

import (
	"serac/sql/internal/command/resolve"
	"serac/sql/internal/relations"
)

// Runner runs one statement, within relations.Transaction.Change.
type Runner struct {
	Scope *relations.Scope
	Names *resolve.Resolver
}
