// Package system shows Serac's schemas, tables and subscriptions as pg_catalog and information_schema.
//
// Nothing here is stored. A statement that names a system relation or function gets them made from its own
// reading of the catalog. An OID is a hash of the object's name, so it is the same in every session.
package system

import (
	"cmp"
	"context"
	"hash/fnv"
	"math"
	"strings"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
)

const (
	catalogSchema     = "pg_catalog"
	informationSchema = "information_schema"
	ownSchema         = "serac"
)

// The OIDs that clients know by heart.
const (
	databaseOID  int64 = 5
	superuserOID int64 = 10
	catalogOID   int64 = 11
	publicOID    int64 = 2200
	firstUserOID int64 = 16384
)

// Catalog is the system catalogs as one statement sees them. It implements relations.System.
type Catalog struct {
	// Sessions is nil unless a session runs the statement.
	Sessions *Sessions
	scope    *relations.Scope
	launcher *replication.Launcher
	// objects is nil until it is needed.
	*objects
}

// New reads nothing yet.
func New(scope *relations.Scope, launcher *replication.Launcher) *Catalog {
	return &Catalog{scope: scope, launcher: launcher}
}

// record is a row, by column name. A column that it leaves out is NULL if it may be, and otherwise zero.
type record map[string]any

// contents has the rows of each relation that can have any.
var contents = map[string]func(*Catalog) []record{
	"pg_am": (*Catalog).accessMethods, "pg_attrdef": (*Catalog).defaults, "pg_attribute": (*Catalog).attributes, "pg_class": (*Catalog).classRows,
	"pg_collation": (*Catalog).collationRows, "pg_constraint": (*Catalog).constraintRows, "pg_database": (*Catalog).databases,
	"pg_get_keywords()": (*Catalog).keywords, "pg_index": (*Catalog).indexes, "pg_indexes": (*Catalog).indexSummaries,
	"pg_namespace": (*Catalog).namespaces, "pg_proc": (*Catalog).procedures, "pg_range": (*Catalog).ranges, "pg_roles": (*Catalog).roles,
	"pg_settings": (*Catalog).settings, "pg_stat_user_tables": (*Catalog).statistics, "pg_tables": (*Catalog).tableSummaries,
	"pg_tablespace": (*Catalog).tablespaces, "pg_type": (*Catalog).typeRows, "pg_user": (*Catalog).users, "pg_views": (*Catalog).viewSummaries,
	"pg_enum":         (*Catalog).enumLabels,
	"pg_auth_members": (*Catalog).memberships, "pg_group": (*Catalog).groups, "snapshots": (*Catalog).snapshots,

	"role_table_grants": (*Catalog).standardRoleGrants, "table_privileges": (*Catalog).standardPrivileges,
	"columns": (*Catalog).standardColumns, "constraint_column_usage": (*Catalog).standardConstraintColumns,
	"key_column_usage": (*Catalog).standardKeyColumns, "schemata": (*Catalog).standardSchemas,
	"table_constraints": (*Catalog).standardConstraints, "tables": (*Catalog).standardTables, "views": (*Catalog).standardViews,
}

// Table returns nil unless the name is that of a system relation.
func (c *Catalog) Table(ctx context.Context, schema, name string) (*query.Relation, error) {
	found := c.builtIn(schema, name)
	if _, own := c.scope.Resolve(schema, name); found == nil && !own && (schema == informationSchema || cmp.Or(schema, catalogSchema) == catalogSchema && strings.HasPrefix(name, "pg_")) {
		return nil, pgerror.Unsupported("the system relation %q", name).WithHint(`psql's \dS lists those that Serac has.`)
	}
	if found == nil {
		return nil, nil
	}
	if found.name == relations.AdjustedValues {
		return c.scope.OpenAdjustedValues(ctx, found.rowColumns())
	}
	values := func(ctx context.Context, arguments []any) (int, func(int, int) any, error) {
		records, err := c.records(ctx, found.name, arguments)
		return len(records), func(row, column int) any { return found.attributes[column].valueIn(records[row]) }, err
	}
	return &query.Relation{Name: found.name, Columns: found.rowColumns(), Values: values}, nil
}

func (c *Catalog) records(ctx context.Context, name iceberg.Name, arguments []any) ([]record, error) {
	switch name.String() {
	case "pg_catalog.pg_stat_activity":
		return c.activityRows(), nil
	case "serac.check()":
		return c.check(ctx, arguments)
	case "serac.verify()":
		return c.verify(ctx, arguments)
	}
	switch err := c.load(ctx); {
	case err != nil:
		return nil, err
	case name.String() == "serac.partitions":
		return c.partitions(ctx)
	case subscriptionContents[name.String()] != nil:
		return c.subscriptionRows(ctx, name.String())
	case contents[name.Table] != nil:
		return contents[name.Table](c), nil
	}
	return nil, nil
}

func (c *Catalog) builtIn(schema, name string) *class {
	if found := builtInClasses()[iceberg.Name{Namespace: cmp.Or(schema, catalogSchema), Table: name}]; found != nil || schema != "" {
		return found
	}
	for _, schema := range c.scope.Path {
		full := iceberg.Name{Namespace: schema, Table: name}
		if found := builtInClasses()[full]; found != nil || c.scope.Has(full) {
			return found
		}
	}
	return nil
}

// oids hands out OIDs that fit a signed integer. Of two names with one hash, the later gets the next free number.
type oids map[int64]bool

func (taken oids) assign(name ...string) int64 {
	hash := fnv.New64a()
	for _, part := range name {
		_, _ = hash.Write(append([]byte(part), 0)) // a hash never fails
	}
	for number := hash.Sum64(); ; number++ {
		if oid := firstUserOID + int64(number%uint64(math.MaxInt32-firstUserOID)); !taken[oid] {
			taken[oid] = true
			return oid
		}
	}
}

func list[T any](items []T) []any {
	values := []any{}
	for _, item := range items {
		values = append(values, item)
	}
	return values
}

// orNull gives NULL for a zero value.
func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// choose is the conditional operator.
func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
