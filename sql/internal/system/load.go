package system

import (
	"context"
	"maps"
	"slices"

	"serac/iceberg"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// loadObjects reads all that a statement's scope has, which loads the metadata of every Iceberg table.
func loadObjects(ctx context.Context, scope *relations.Scope) (*objects, error) {
	o := &objects{
		oids: oids{}, access: scope.Access(), role: scope.Role,
		path: []string{catalogSchema}, pathNamesCatalog: slices.Contains(scope.Path, catalogSchema),
		procedureOIDs: map[string]int64{}, byOID: map[int64]any{},
		classByName: map[iceberg.Name]*class{}, typeByName: map[iceberg.Name]*dataType{},
	}
	o.database, _ = scope.Setting("current_database")
	o.addSchemas(scope)
	o.addBuiltIn()
	for _, name := range scope.Names() {
		if name.Namespace == ownSchema {
			continue // a side table
		}
		stored, err := scope.Relation(ctx, name)
		if relations.IsLost(err) {
			// It is listed, so that it can be found and dropped.
			stored = &relations.Relation{Name: name}
		} else if err != nil {
			return nil, err
		}
		if err := o.addRelation(stored); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (o *objects) addSchemas(scope *relations.Scope) {
	o.schemas = map[string]int64{
		catalogSchema:           catalogOID,
		informationSchema:       firstUserOID - 1,
		ownSchema:               firstUserOID - 2,
		relations.DefaultSchema: publicOID,
	}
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
	o.classes = append(o.classes, c)
	o.byOID[c.oid] = c
	if c.kind != kindIndex || o.classByName[c.name] == nil {
		o.classByName[c.name] = c
	}
}

func (o *objects) addRelation(stored *relations.Relation) error {
	name := stored.Name
	c := &class{oid: o.assign("class", name.Namespace, name.Table), name: name, kind: kindTable, stored: stored}
	o.addClass(c)
	for i, column := range stored.Columns {
		a := attribute{
			name:       column.Name,
			notNull:    slices.Contains(stored.Constraints.NotNull, column.FieldID),
			defaultSQL: stored.Constraints.Defaults[column.FieldID],
		}
		a.dataType, a.modifier = o.typeOf(column)
		if a.dataType.collation != 0 {
			a.collation = o.collationOf(column.Postgres)
			a.hasOwnCollation = column.Postgres.Collation.Name != ""
		}
		if a.defaultSQL != "" {
			a.defaultOID = o.assign("default", name.Namespace, name.Table, a.name)
		}
		c.attributes = append(c.attributes, a)
		if a.notNull {
			o.addConstraint(&constraint{
				name:    name.Table + "_" + a.name + "_not_null",
				kind:    notNull,
				table:   c,
				columns: []int64{int64(i + 1)},
			})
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
	c.kind = kindView
	c.definition = " " + text + ";"
	return err
}

func (o *objects) addConstraint(k *constraint) {
	k.oid = o.assign("constraint", k.table.name.Namespace, k.table.name.Table, k.name)
	o.constraints = append(o.constraints, k)
	o.byOID[k.oid] = k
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
		k.index.attributes = append(k.index.attributes, attribute{
			name:      a.name,
			dataType:  a.dataType,
			modifier:  a.modifier,
			collation: a.collation,
		})
	}
	table.keys = append(table.keys, k)
	o.addConstraint(k)
	o.addClass(k.index)
}
