// Package system shows Serac's schemas, tables and subscriptions as pg_catalog and information_schema.
//
// Nothing here is stored. A statement that names a system relation or function gets them made from its own
// reading of the catalog. An OID is a hash of the object's name, so it is the same in every session.
package system

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/settings"
)

const (
	catalogSchema     = "pg_catalog"
	informationSchema = "information_schema"
	ownSchema         = "serac"
)

// The OIDs that clients have built in.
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
	service  *replication.Service
	// objects is nil until it is needed.
	objects *objects
}

// New reads nothing yet.
func New(scope *relations.Scope, service *replication.Service) *Catalog {
	return &Catalog{scope: scope, service: service}
}

// Table returns nil unless the name is that of a system relation.
func (c *Catalog) Table(ctx context.Context, schema, name string) (*query.Relation, error) {
	found := c.builtIn(schema, name)
	if found == nil {
		_, isUsers := c.scope.Resolve(schema, name)
		inPgCatalog := cmp.Or(schema, catalogSchema) == catalogSchema && strings.HasPrefix(name, "pg_")
		if !isUsers && (inPgCatalog || schema == informationSchema) {
			return nil, pgerror.Unsupported("the system relation %q", name).
				WithHint(`psql's \dS lists those that Serac has.`)
		}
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

func (c *Catalog) builtIn(schema, name string) *class {
	found := builtInClasses()[iceberg.Name{Namespace: cmp.Or(schema, catalogSchema), Table: name}]
	if found != nil || schema != "" {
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

// records makes the rows of a relation. It loads the objects only if the relation may need them.
func (c *Catalog) records(ctx context.Context, name iceberg.Name, arguments []any) ([]record, error) {
	subscriptions := subscriptionViews{service: c.service, scope: c.scope}
	switch name.String() {
	case "pg_catalog.pg_stat_activity":
		return c.Sessions.rows(c.scope), nil
	case "serac.check()":
		return subscriptions.check(ctx, arguments)
	case "serac.verify()":
		return subscriptions.verify(ctx, arguments)
	}
	if err := c.load(ctx); err != nil {
		return nil, err
	}
	switch {
	case name.Table == "pg_settings":
		return c.settingRows(), nil
	case name.Table == "pg_get_keywords()":
		return keywordRows(), nil
	case name.String() == "serac.partitions":
		return partitionRows(ctx, c.readableTables())
	case name.String() == "serac.snapshots":
		return snapshotRows(c.readableTables()), nil
	case subscriptionRelations[name.String()] != nil:
		subscriptions.classByName = c.objects.classByName
		return subscriptions.rows(ctx, name.String())
	case pgCatalogRelations[name.Table] != nil:
		return pgCatalogRelations[name.Table](pgCatalog{c.objects}), nil
	case roleRelations[name.Table] != nil:
		return roleRelations[name.Table](roleViews{c.objects.access.Roles}), nil
	case standardRelations[name.Table] != nil:
		return standardRelations[name.Table](standardViews{c.objects}), nil
	default:
		return nil, nil // it lists a kind of object that Serac does not have
	}
}

func (c *Catalog) load(ctx context.Context) (err error) {
	if c.objects == nil {
		c.objects, err = loadObjects(ctx, c.scope)
	}
	return err
}

// Function returns nil unless the name is that of a function that reads the catalogs or acts on other sessions.
func (c *Catalog) Function(ctx context.Context, name string) (_ *query.Function, err error) {
	if f := c.Sessions.function(ctx, c.scope, name); f != nil {
		return f, nil
	}
	f, found := functions[name]
	if !found {
		f, found = aliasFunction(name)
	}
	if name == "obj_description" {
		f, err = subscriptionViews{service: c.service, scope: c.scope}.objectDescription(ctx)
	} else if !found {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	call := func(args []any) (any, error) { return f.call(c.objects, args) }
	return &query.Function{Signatures: f.signatures, Call: call}, c.load(ctx)
}

func (c *Catalog) settingRows() (records []record) {
	for _, name := range settings.Names() {
		value, _ := c.scope.Setting(strings.ToLower(name))
		records = append(records, record{"name": name, "setting": value, "pending_restart": false})
	}
	return records
}

// keywordRows asks the parser which of its tokens are words. Some have _P after the word.
var keywordRows = sync.OnceValue(func() (records []record) {
	for _, token := range slices.Sorted(maps.Keys(pg_query.Token_value)) {
		word := strings.ToLower(strings.TrimSuffix(token, "_P"))
		scanned, err := pg_query.Scan(word)
		if err == nil && scanned.Tokens[0].Token.String() == token && scanned.Tokens[0].KeywordKind > 0 {
			records = append(records, record{"word": word, "catcode": string(" UCTR"[scanned.Tokens[0].KeywordKind])})
		}
	}
	return records
})
