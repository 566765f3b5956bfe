// Package resolve finds the tables, schemas and roles that a command names, and checks that it may change them.
package resolve

import (
	"context"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/relations"
)

// Resolver looks up the names in one statement. It locks an object only after it has checked that the role may change
// it, so that nobody can hold up the owner of another's table.
type Resolver struct {
	Scope *relations.Scope
	// CheckWritable refuses a table that a subscription feeds.
	CheckWritable func(context.Context, iceberg.Name) error
	Notify        pgerror.Notify
	// SessionRole is session_user.
	SessionRole access.ID
}

// Notice sends the client a NOTICE.
func (r *Resolver) Notice(format string, args ...any) {
	r.Notify(pgerror.Notice, pgerror.New(pgerror.SuccessfulCompletion, format, args...))
}

func spell(name *pg_query.RangeVar) string {
	return strings.TrimPrefix(name.Schemaname+"."+name.Relname, ".")
}

// Relation finds a table or view that is no system catalog. If it is missing and may be, the client gets a notice and
// the result is nil. Kind is what messages call it.
func (r *Resolver) Relation(
	ctx context.Context, kind string, name *pg_query.RangeVar, mayBeMissing bool,
) (*relations.Relation, error) {
	catalog, _ := r.Scope.System.Table(ctx, name.Schemaname, name.Relname)
	if catalog != nil || relations.IsSystemSchema(name.Schemaname) {
		return nil, pgerror.New(pgerror.InsufficientPrivilege, "permission denied: %q is a system catalog", spell(name))
	}
	if err := r.Scope.CheckUsage(name.Schemaname); err != nil {
		return nil, err
	}
	resolved, found := r.Scope.Resolve(name.Schemaname, name.Relname)
	switch {
	case !found && mayBeMissing:
		r.Notice("%s %q does not exist, skipping", kind, spell(name))
		return nil, nil
	case !found:
		return nil, pgerror.New(pgerror.UndefinedTable, "%s %q does not exist", kind, spell(name))
	}
	return r.Scope.Relation(ctx, resolved)
}

// Owned is Relation, but refuses one that the role does not own.
func (r *Resolver) Owned(ctx context.Context, name *pg_query.RangeVar, mayBeMissing bool) (*relations.Relation, error) {
	relation, err := r.Relation(ctx, "relation", name, mayBeMissing)
	if relation == nil {
		return nil, err
	}
	if err := r.Scope.CheckOwner(relation); err != nil {
		return nil, err
	}
	return relation, nil
}

// Locked is Owned, but also refuses a table that a subscription feeds, and locks the relation.
func (r *Resolver) Locked(
	ctx context.Context, name *pg_query.RangeVar, mayBeMissing bool,
) (*relations.Relation, error) {
	relation, err := r.Owned(ctx, name, mayBeMissing)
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

// CheckTable refuses a view, and an Iceberg table with features that Serac cannot write.
func CheckTable(table *relations.Relation) error {
	switch {
	case table.View != nil:
		return pgerror.Unsupported("changing view %q in this way", table.Name).
			WithHint("Change the tables that it reads.")
	case table.Iceberg != nil && table.Iceberg.Writable() != nil:
		return pgerror.New(pgerror.FeatureNotSupported, "cannot write to table %q, since %v",
			table.Name, table.Iceberg.Writable())
	default:
		return nil
	}
}

// NoSuchColumn returns error 42703.
func NoSuchColumn(table *relations.Relation, name string) error {
	return pgerror.New(pgerror.UndefinedColumn, "column %q of relation %q does not exist", name, table.Name.Table)
}

// Columns returns the numbers of the named columns, or of all if there are no names.
func Columns(table *relations.Relation, names []string) (numbers []int, err error) {
	if len(names) == 0 {
		for number := range table.Columns {
			numbers = append(numbers, number)
		}
	}
	for _, name := range names {
		number := table.Column(name)
		switch {
		case number < 0:
			return nil, NoSuchColumn(table, name)
		case slices.Contains(numbers, number):
			return nil, pgerror.New(pgerror.DuplicateColumn, "column %q specified more than once", name)
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}

// CheckSchema refuses a system schema, and one that does not exist.
func (r *Resolver) CheckSchema(schema string) error {
	switch {
	case relations.IsSystemSchema(schema):
		return pgerror.New(pgerror.InsufficientPrivilege, "permission denied for schema %s", schema)
	case !r.Scope.HasSchema(schema):
		return pgerror.New(pgerror.InvalidSchemaName, "schema %q does not exist", schema)
	default:
		return nil
	}
}

// Role is RoleNamed for the statement's session.
func (r *Resolver) Role(spec *pg_query.RoleSpec) (*access.Role, error) {
	return RoleNamed(r.Scope.Access().Roles, spec, r.Scope.Role, r.SessionRole)
}

// RoleNamed finds the role that a statement names. PUBLIC is none.
func RoleNamed(roles *access.Roles, spec *pg_query.RoleSpec, current, session access.ID) (*access.Role, error) {
	switch spec.Roletype {
	case pg_query.RoleSpecType_ROLESPEC_CSTRING:
		return roles.ByName(spec.Rolename)
	case pg_query.RoleSpecType_ROLESPEC_PUBLIC:
		return roles.ByName("public")
	case pg_query.RoleSpecType_ROLESPEC_SESSION_USER:
		return roles.ByID(session), nil
	default:
		return roles.ByID(current), nil
	}
}

// Kinds has the word for each type of relation, as Relation.Kind gives it.
var Kinds = map[pg_query.ObjectType]string{
	pg_query.ObjectType_OBJECT_TABLE: "table",
	pg_query.ObjectType_OBJECT_VIEW:  "view",
}
