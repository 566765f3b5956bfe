// Package change runs the statements that define and write the user's own tables, views and schemas.
//
// Rows are always computed by a SELECT, which is put together here from the statement's parse tree. So
// expressions mean the same in a write as in a query, on Iceberg and heap tables alike.
package change

import (
	"cmp"
	"context"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// Runner runs one statement, within relations.Transaction.Change unless it only describes it. It locks an object
// only once the role has been found to have the right to change it.
type Runner struct {
	Engine *query.Engine
	Scope  *relations.Scope
	// Parameters and Arguments are the statement's.
	Parameters []uint32
	Arguments  []query.Argument
	// CheckWritable refuses a table that a subscription feeds.
	CheckWritable func(context.Context, iceberg.Name) error
	Notify        pgerror.Notify
	// SessionRole is session_user.
	SessionRole access.ID

	// describing is set if nothing will run, so that no privilege on a table is needed yet.
	describing bool
}

func (r *Runner) notice(format string, args ...any) {
	r.Notify(pgerror.Notice, pgerror.New(pgerror.SuccessfulCompletion, format, args...))
}

func spell(name *pg_query.RangeVar) string {
	return strings.TrimPrefix(name.Schemaname+"."+name.Relname, ".")
}

// FindOwned returns nil if the relation is missing and may be. It refuses one that the role does not own.
func (r *Runner) FindOwned(ctx context.Context, name *pg_query.RangeVar, mayBeMissing bool) (*relations.Relation, error) {
	relation, err := r.lookUp(ctx, "relation", name, mayBeMissing)
	if relation != nil {
		err = r.Scope.CheckOwner(relation)
	}
	if err != nil {
		return nil, err
	}
	return relation, nil
}

// find also refuses a table that a subscription feeds, and locks the relation.
func (r *Runner) find(ctx context.Context, name *pg_query.RangeVar, mayBeMissing bool) (*relations.Relation, error) {
	relation, err := r.FindOwned(ctx, name, mayBeMissing)
	if relation == nil {
		return nil, err
	}
	if err := r.CheckWritable(ctx, relation.Name); err != nil {
		return nil, err
	}
	if err := r.Scope.Lock(ctx, relation.Name); err != nil {
		return nil, err
	}
	return relation, nil
}

// lookUp returns nil if the relation is missing and may be. Kind is the word for what is missing.
func (r *Runner) lookUp(ctx context.Context, kind string, name *pg_query.RangeVar, mayBeMissing bool) (*relations.Relation, error) {
	if catalog, _ := r.Scope.System.Table(ctx, name.Schemaname, name.Relname); catalog != nil || relations.IsSystemSchema(name.Schemaname) {
		return nil, pgerror.New(pgerror.InsufficientPrivilege, "permission denied: %q is a system catalog", spell(name))
	}
	if err := r.Scope.CheckUsage(name.Schemaname); err != nil {
		return nil, err
	}
	resolved, found := r.Scope.Resolve(name.Schemaname, name.Relname)
	switch {
	case !found && mayBeMissing:
		r.notice("%s %q does not exist, skipping", kind, spell(name))
		return nil, nil
	case !found:
		return nil, pgerror.New(pgerror.UndefinedTable, "%s %q does not exist", kind, spell(name))
	}
	return r.Scope.Relation(ctx, resolved)
}

// findTable returns the target of a write, and locks it.
func (r *Runner) findTable(ctx context.Context, name *pg_query.RangeVar, needed access.Privilege) (*relations.Relation, error) {
	table, err := r.findWritable(ctx, name, needed)
	if err != nil || r.describing {
		return table, err
	}
	return table, r.Scope.Lock(ctx, table.Name)
}

// findWritable is findTable without the lock.
func (r *Runner) findWritable(ctx context.Context, name *pg_query.RangeVar, needed access.Privilege) (*relations.Relation, error) {
	table, err := r.lookUp(ctx, "relation", name, false)
	if err == nil && !r.describing {
		err = r.Scope.CheckRelation(needed, table)
	}
	if err != nil {
		return nil, err
	}
	return table, cmp.Or(r.CheckWritable(ctx, table.Name), checkTable(table))
}

func checkTable(table *relations.Relation) error {
	switch {
	case table.View != nil:
		return pgerror.Unsupported("changing view %q in this way", table.Name).WithHint("Change the tables that it reads.")
	case table.Iceberg != nil && table.Iceberg.Writable() != nil:
		return pgerror.New(pgerror.FeatureNotSupported, "cannot write to table %q, since %v", table.Name, table.Iceberg.Writable())
	default:
		return nil
	}
}

// rangeOf names ONLY a table, without its children.
func rangeOf(name iceberg.Name) *pg_query.RangeVar {
	return &pg_query.RangeVar{Schemaname: name.Namespace, Relname: name.Table, Location: -1}
}

func noSuchColumn(table *relations.Relation, name string) error {
	return pgerror.New(pgerror.UndefinedColumn, "column %q of relation %q does not exist", name, table.Name.Table)
}

// columnNumbers looks up a list of columns. An empty one stands for all.
func columnNumbers(table *relations.Relation, names []string) (numbers []int, err error) {
	seen := map[string]bool{}
	for _, name := range names {
		switch number := table.Column(name); {
		case number < 0:
			return nil, noSuchColumn(table, name)
		case seen[name]:
			return nil, pgerror.New(pgerror.DuplicateColumn, "column %q specified more than once", name)
		default:
			numbers, seen[name] = append(numbers, number), true
		}
	}
	for i := 0; len(names) == 0 && i < len(table.Columns); i++ {
		numbers = append(numbers, i)
	}
	return numbers, nil
}

// assigned converts a value for a column. DEFAULT, and nil, stand for the column's default.
func assigned(table *relations.Relation, number int, value *pg_query.Node) (_ *pg_query.Node, err error) {
	column := table.Columns[number]
	if value == nil || value.GetSetToDefault() != nil {
		value = syntax.Null()
		if text, has := table.Constraints.Defaults[column.FieldID]; has {
			value, err = syntax.ParseExpression(text)
		}
	}
	return query.Assignment(value, table.Name, column.Name), err
}
