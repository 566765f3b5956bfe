package system

import (
	"context"
	"maps"
	"slices"
	"strings"

	"serac/iceberg"
	"serac/internal/row"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// The values of relkind. The last is for a function that is read as a relation.
const (
	kindTable    = "r"
	kindView     = "v"
	kindIndex    = "i"
	kindFunction = "f"
)

// The values of contype.
const (
	primaryKey = "p"
	uniqueKey  = "u"
	notNull    = "n"
)

// objects is everything that has an OID. It does not change once it is loaded, so queries' threads may read it.
type objects struct {
	oids
	database string
	access   *access.State
	// path has the schemas of search_path that exist, after pg_catalog.
	path    []string
	schemas map[string]int64

	classes     []*class
	types       []*dataType
	constraints []*constraint
	collations  []collation
	// procedureOIDs has the functions that pg_type names.
	procedureOIDs map[string]int64

	classByName map[iceberg.Name]*class
	typeByName  map[iceberg.Name]*dataType
	// byOID has classes, types and constraints.
	byOID map[int64]any
}

// class is a table, a view, or the index that Postgres would have for a key.
type class struct {
	oid        int64
	name       iceberg.Name
	kind       string
	attributes []attribute
	// stored is nil for an index and for a system relation.
	stored     *relations.Relation
	definition string
	keys       []*constraint
	// key is set for an index.
	key *constraint
}

type attribute struct {
	name       string
	dataType   *dataType
	modifier   int64
	notNull    bool
	defaultSQL string
	defaultOID int64
	// collation is nil if it is that of the type.
	collation *collation
	// hasOwnCollation is set unless that is the default of the source's database.
	hasOwnCollation bool
}

type constraint struct {
	oid     int64
	name    string
	kind    string
	table   *class
	index   *class
	columns []int64
}

func (a attribute) valueIn(r record) any {
	if value, given := r[a.name]; given || !a.notNull {
		return value
	}
	switch t := a.dataType; {
	case t.name.Table == "regproc":
		return "-"
	case strings.HasPrefix(t.name.Table, "float"):
		return 0.0
	case t.name.Table == "xid":
		return "0"
	default:
		return map[string]any{"B": false, "N": int64(0), "A": []any{}, "S": "", "Z": ""}[t.category]
	}
}

func (c *class) rowColumns() (columns []row.Column) {
	for _, a := range c.attributes {
		columns = append(columns, row.Column{Name: a.name, Postgres: row.PostgresType{Name: a.dataType.spelled, OID: uint32(a.dataType.oid), Modifier: int32(a.modifier)}})
	}
	return columns
}

func (k *constraint) attributes() (attributes []attribute) {
	for _, number := range k.columns {
		attributes = append(attributes, k.table.attributes[number-1])
	}
	return attributes
}

func (c *Catalog) load(ctx context.Context) error {
	if c.objects != nil {
		return nil
	}
	o := &objects{
		oids: oids{}, path: []string{catalogSchema}, procedureOIDs: map[string]int64{},
		classByName: map[iceberg.Name]*class{}, typeByName: map[iceberg.Name]*dataType{}, byOID: map[int64]any{},
	}
	o.database, _ = c.scope.Setting("current_database")
	o.access = c.scope.Access()
	o.addSchemas(c.scope)
	o.addBuiltIn()
	for _, name := range c.scope.Names() {
		if name.Namespace == ownSchema {
			continue // a side table
		}
		stored, err := c.scope.Relation(ctx, name)
		if relations.IsLost(err) {
			// It is listed, so that it can be found and dropped.
			stored, err = &relations.Relation{Name: name}, nil
		}
		if err == nil {
			err = o.addRelation(stored)
		}
		if err != nil {
			return err
		}
	}
	c.objects = o
	return nil
}

func (o *objects) addSchemas(scope *relations.Scope) {
	o.schemas = map[string]int64{catalogSchema: catalogOID, informationSchema: firstUserOID - 1, ownSchema: firstUserOID - 2, relations.DefaultSchema: publicOID}
	for _, schema := range scope.Schemas() {
		if o.schemas[schema] == 0 {
			o.schemas[schema] = o.assign("schema", schema)
		}
	}
	for _, schema := range scope.Path {
		if o.schemas[schema] != 0 && !slices.Contains(o.path, schema) {
			o.path = append(o.path, schema)
		}
	}
}

func (o *objects) addBuiltIn() {
	o.collations = slices.Clone(builtInCollations)
	for _, name := range append(enumFunctions[:], arraySubscript) {
		o.procedureOIDs[name] = o.assign("function", name)
	}
	for _, t := range builtInTypes() {
		o.addType(t)
		for _, name := range t.functions {
			if name != "-" && o.procedureOIDs[name] == 0 {
				o.procedureOIDs[name] = o.assign("function", name)
			}
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(builtInClasses()), iceberg.Name.Compare) {
		if c := builtInClasses()[name]; c.kind != kindFunction {
			o.addClass(c)
		}
	}
}

func (o *objects) addClass(c *class) {
	// Keys reserve no names, so a table may have that of an index.
	if o.classes, o.byOID[c.oid] = append(o.classes, c), c; c.kind != kindIndex || o.classByName[c.name] == nil {
		o.classByName[c.name] = c
	}
}

func (o *objects) addRelation(stored *relations.Relation) error {
	name := stored.Name
	c := &class{oid: o.assign("class", name.Namespace, name.Table), name: name, kind: kindTable, stored: stored}
	o.addClass(c)
	for i, column := range stored.Columns {
		a := attribute{name: column.Name, notNull: slices.Contains(stored.Constraints.NotNull, column.FieldID), defaultSQL: stored.Constraints.Defaults[column.FieldID]}
		a.dataType, a.modifier = o.typeOf(column)
		if a.dataType.collation != 0 {
			a.collation = o.collationOf(column.Postgres)
			a.hasOwnCollation = column.Postgres.Collation.Name != ""
		}
		if a.defaultSQL != "" {
			a.defaultOID = o.assign("default", name.Namespace, name.Table, a.name)
		}
		if c.attributes = append(c.attributes, a); a.notNull {
			o.addConstraint(&constraint{name: name.Table + "_" + a.name + "_not_null", kind: notNull, table: c, columns: []int64{int64(i + 1)}})
		}
	}
	for _, key := range stored.Constraints.Keys {
		o.addKey(c, key)
	}
	if stored.View == nil {
		return nil
	}
	statement, err := stored.View.Query()
	if err != nil {
		return err
	}
	text, err := syntax.Print(statement)
	c.kind, c.definition = kindView, " "+text+";"
	return err
}

func (o *objects) addConstraint(k *constraint) {
	k.oid = o.assign("constraint", k.table.name.Namespace, k.table.name.Table, k.name)
	o.constraints, o.byOID[k.oid] = append(o.constraints, k), k
}

func (o *objects) addKey(table *class, key relations.Key) {
	k := &constraint{name: key.Name, kind: choose(key.Primary, primaryKey, uniqueKey), table: table}
	for _, id := range key.Fields {
		k.columns = append(k.columns, int64(table.stored.Field(id)+1))
	}
	k.index = &class{
		oid:  o.assign("index", table.name.Namespace, table.name.Table, key.Name),
		name: iceberg.Name{Namespace: table.name.Namespace, Table: key.Name}, kind: kindIndex, key: k,
	}
	for _, a := range k.attributes() {
		k.index.attributes = append(k.index.attributes, attribute{name: a.name, dataType: a.dataType, modifier: a.modifier, collation: a.collation})
	}
	table.keys = append(table.keys, k)
	o.addConstraint(k)
	o.addClass(k.index)
}

func (k *constraint) columnList() string {
	var names []string
	for _, a := range k.attributes() {
		names = append(names, query.QuoteName(a.name))
	}
	return strings.Join(names, ", ")
}

func (k *constraint) definition() string {
	if k.kind == notNull {
		return "NOT NULL " + k.columnList()
	}
	return choose(k.kind == primaryKey, "PRIMARY KEY (", "UNIQUE (") + k.columnList() + ")"
}

// indexDefinition is that of a B-tree, since psql and drivers know keys by no other.
func (k *constraint) indexDefinition(table string) string {
	return "CREATE UNIQUE INDEX " + query.QuoteName(k.name) + " ON " + table + " USING btree (" + k.columnList() + ")"
}

// size returns -1 rows and no bytes for a relation whose size is not recorded.
func (c *class) size() (rows int64, bytes any) {
	switch {
	case c.stored == nil || c.stored.View != nil:
		return -1, int64(0)
	case c.stored.Iceberg == nil:
		return -1, nil
	}
	totals := c.stored.Iceberg.Totals()
	return totals.Rows, totals.Bytes
}
