package change

import (
	"cmp"
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/access"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// maxColumns is Postgres's limit.
const maxColumns = 1600

func (r *Runner) checkSchema(schema string) error {
	switch {
	case relations.IsSystemSchema(schema):
		return pgerror.New(pgerror.InsufficientPrivilege, "permission denied for schema %s", schema)
	case !r.Scope.HasSchema(schema):
		return pgerror.New(pgerror.InvalidSchemaName, "schema %q does not exist", schema)
	default:
		return nil
	}
}

// checkCreateIn refuses a schema in which the role can make nothing.
func (r *Runner) checkCreateIn(schema string) error {
	return cmp.Or(r.checkSchema(schema), r.Scope.CheckSchema(r.Scope.Role, access.Create, schema))
}

// newName returns the name for a new relation.
func (r *Runner) newName(name *pg_query.RangeVar) (iceberg.Name, error) {
	full := iceberg.Name{Namespace: name.Schemaname, Table: name.Relname}
	if name.Relpersistence == "t" {
		return full, pgerror.Unsupported("a temporary table or view").WithHint("Leave out TEMPORARY, and drop it afterwards.")
	}
	if full.Namespace == "" {
		var found bool
		if full.Namespace, found = r.Scope.Setting("current_schema"); !found {
			return full, pgerror.New(pgerror.InvalidSchemaName, "no schema has been selected to create in")
		}
	}
	return full, r.checkCreateIn(full.Namespace)
}

func errExists(name iceberg.Name) error {
	return pgerror.New(pgerror.DuplicateTable, "relation %q already exists", name.Table)
}

// destination is where a new table goes.
type destination struct {
	name iceberg.Name
	// inIceberg is nil for a heap.
	inIceberg *iceberg.Options
}

// newDestination locks the name of a new table. It returns nil if the table exists and may.
func (r *Runner) newDestination(ctx context.Context, name *pg_query.RangeVar, method string, with []*pg_query.Node, ifNotExists bool) (*destination, error) {
	if method == "" {
		method, _ = r.Scope.Setting("default_table_access_method")
	}
	full, err := r.newName(name)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains([]string{"heap", "iceberg"}, method):
		return nil, pgerror.New(pgerror.UndefinedObject, "access method %q does not exist", method).WithHint("Use iceberg or heap.")
	case r.Scope.Has(full) && ifNotExists:
		r.notice("relation %q already exists, skipping", full.Table)
		return nil, nil
	case r.Scope.Has(full):
		return nil, errExists(full)
	case method == "heap" && len(with) > 0:
		return nil, pgerror.Unsupported("a heap table with options").WithHint("Leave out WITH (…), or put USING iceberg before it.")
	}
	to := &destination{name: full}
	if method == "iceberg" {
		to.inIceberg = &iceberg.Options{}
		if err := ReadOptions(to.inIceberg, with, false); err != nil {
			return nil, err
		}
	}
	if err := r.Scope.Lock(ctx, full); err != nil {
		return nil, err
	}
	return to, nil
}

func checkColumns(columns []row.Column) error {
	switch {
	case len(columns) == 0:
		return pgerror.Unsupported("a table or view without columns")
	case len(columns) > maxColumns:
		return pgerror.New(pgerror.TooManyColumns, "tables can have at most %d columns", maxColumns)
	}
	seen := map[string]bool{}
	for _, column := range columns {
		if seen[column.Name] {
			return pgerror.New(pgerror.DuplicateColumn, "column %q specified more than once", column.Name)
		}
		seen[column.Name] = true
	}
	return nil
}

func (r *Runner) newColumn(ctx context.Context, name string, definition *pg_query.ColumnDef) (row.Column, error) {
	spelled := syntax.Names(definition.TypeName.GetNames())
	if len(spelled) == 1 && slices.Contains([]string{"smallserial", "serial", "bigserial", "serial2", "serial4", "serial8"}, spelled[0]) {
		return row.Column{}, pgerror.Unsupported("a serial column").WithHint("Use uuid DEFAULT gen_random_uuid(), or supply the numbers.")
	}
	if definition.TypeName == nil {
		return row.Column{}, pgerror.Unsupported("this form of column")
	}
	value := syntax.Cast(syntax.Null(), definition.TypeName)
	if clause := definition.CollClause; clause != nil {
		collated := &pg_query.CollateClause{Arg: value, Collname: clause.Collname, Location: clause.Location}
		value = &pg_query.Node{Node: &pg_query.Node_CollateClause{CollateClause: collated}}
	}
	description, err := r.Engine.Describe(ctx, r.Scope, syntax.Select([]*pg_query.Node{value}), nil)
	if err != nil {
		return row.Column{}, err
	}
	description.Columns[0].Name = name
	return description.Columns[0], nil
}

// columnConstraint is a constraint, with the column in whose definition it stands.
type columnConstraint struct {
	column string
	*pg_query.Constraint
}

// CreateTable runs CREATE TABLE.
func (r *Runner) CreateTable(ctx context.Context, statement *pg_query.CreateStmt) error {
	if statement.Partspec != nil {
		return pgerror.Unsupported("PARTITION BY").WithHint("Write USING iceberg WITH (partition_by = 'day(placed)'), with your own column.")
	}
	if len(statement.InhRelations) > 0 || statement.OfTypename != nil || statement.Tablespacename != "" {
		return pgerror.Unsupported("a table with INHERITS, OF or TABLESPACE")
	}
	to, err := r.newDestination(ctx, statement.Relation, statement.AccessMethod, statement.Options, statement.IfNotExists)
	if to == nil {
		return err
	}
	columns, constraints, err := r.readElements(ctx, statement.TableElts)
	if err != nil {
		return err
	}
	markIdentifiers(columns, constraints)
	table, err := r.Scope.CreateTable(ctx, to.name, columns, to.inIceberg)
	if err != nil || len(constraints) == 0 {
		return err
	}
	draft := table.Draft()
	for _, c := range constraints {
		if err := r.constrain(ctx, draft, c.column, c.Constraint); err != nil {
			return err
		}
	}
	_, err = r.Scope.Redefine(ctx, draft)
	return err
}

func (r *Runner) readElements(ctx context.Context, elements []*pg_query.Node) (columns []row.Column, constraints []columnConstraint, err error) {
	for _, element := range elements {
		switch definition := element.GetColumnDef(); {
		case element.GetConstraint() != nil:
			constraints = append(constraints, columnConstraint{"", element.GetConstraint()})
		case definition == nil:
			return nil, nil, pgerror.Unsupported("LIKE in a table's definition").WithHint("Use CREATE TABLE … AS SELECT … WITH NO DATA.")
		case len(columns) <= maxColumns:
			column, err := r.newColumn(ctx, definition.Colname, definition)
			if err != nil {
				return nil, nil, err
			}
			columns = append(columns, column)
			for _, constraint := range definition.Constraints {
				constraints = append(constraints, columnConstraint{column.Name, constraint.GetConstraint()})
			}
		}
	}
	return columns, constraints, checkColumns(columns)
}

// markIdentifiers makes the primary key Iceberg's identifier fields, where it would in a replica.
func markIdentifiers(columns []row.Column, constraints []columnConstraint) {
	i := slices.IndexFunc(constraints, func(c columnConstraint) bool { return c.Contype == pg_query.ConstrType_CONSTR_PRIMARY })
	if i < 0 {
		return
	}
	key := append(syntax.Names(constraints[i].Keys), constraints[i].column)
	if slices.ContainsFunc(columns, func(c row.Column) bool { return slices.Contains(key, c.Name) && !c.Type.CanIdentify() }) {
		return
	}
	for i := range columns {
		columns[i].Identifier = slices.Contains(key, columns[i].Name)
	}
}

// resultColumns returns the columns of a query, the first of them under other names.
func (r *Runner) resultColumns(ctx context.Context, source *pg_query.SelectStmt, names []*pg_query.Node) ([]row.Column, error) {
	description, err := r.Engine.Describe(ctx, r.Scope, source, r.Parameters)
	if err != nil {
		return nil, err
	}
	if len(names) > len(description.Columns) {
		return nil, pgerror.New(pgerror.SyntaxError, "too many column names were specified")
	}
	for i, name := range syntax.Names(names) {
		description.Columns[i].Name = name
	}
	return description.Columns, checkColumns(description.Columns)
}

// CreateTableAs runs CREATE TABLE AS. The count is -1 if no query ran.
func (r *Runner) CreateTableAs(ctx context.Context, statement *pg_query.CreateTableAsStmt) (count int64, err error) {
	into, source := statement.Into, statement.Query.GetSelectStmt()
	if statement.Objtype != pg_query.ObjectType_OBJECT_TABLE {
		return 0, pgerror.Unsupported("a materialized view").WithHint("Use CREATE TABLE … AS.")
	}
	if source == nil || into.TableSpaceName != "" {
		return 0, pgerror.Unsupported("CREATE TABLE AS with EXECUTE or TABLESPACE")
	}
	to, err := r.newDestination(ctx, into.Rel, into.AccessMethod, into.Options, statement.IfNotExists)
	if to == nil {
		return -1, err
	}
	columns, err := r.resultColumns(ctx, source, into.ColNames)
	if err != nil {
		return 0, err
	}
	// The new table must not hide one of its name that the query reads.
	r.Scope.KeepMeanings()
	table, err := r.Scope.CreateTable(ctx, to.name, columns, to.inIceberg)
	if err != nil || into.SkipData {
		return -1, err
	}
	return r.execute(ctx, &plan{table: table, rows: source, adds: true}, nil)
}

// CreateSchema runs CREATE SCHEMA.
func (r *Runner) CreateSchema(ctx context.Context, statement *pg_query.CreateSchemaStmt) error {
	owner, err := r.role(cmp.Or(statement.Authrole, &pg_query.RoleSpec{Roletype: pg_query.RoleSpecType_ROLESPEC_CURRENT_USER}))
	if err != nil {
		return err
	}
	if err := cmp.Or(r.Scope.CheckDatabase(access.Create), r.Scope.Access().CheckCanSetRole(r.Scope.Role, owner.ID)); err != nil {
		return err
	}
	switch name := cmp.Or(statement.Schemaname, owner.Name); {
	case len(statement.SchemaElts) > 0:
		return pgerror.Unsupported("CREATE SCHEMA with objects")
	case relations.IsSystemSchema(name):
		return pgerror.New(pgerror.ReservedName, "unacceptable schema name %q", name).WithDetail("The name is reserved for system schemas.")
	case r.Scope.HasSchema(name) && statement.IfNotExists:
		r.notice("schema %q already exists, skipping", name)
	case r.Scope.HasSchema(name):
		return pgerror.New(pgerror.DuplicateSchema, "schema %q already exists", name)
	default:
		if err := r.Scope.LockSchema(ctx, name); err != nil {
			return err
		}
		r.Scope.SetSchema(name, true)
		r.Scope.SetOwner(relations.SchemaObject(name), owner.ID)
	}
	return nil
}
