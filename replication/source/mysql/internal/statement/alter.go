package statement

import (
	"math"
	"slices"
	"strings"
)

// Alteration is a change of definition. All its parts happen at once, so each names a column as it was before.
type Alteration struct {
	Columns []ColumnEdit
	// Indexes were dropped or renamed.
	Indexes []string
	// Cascades is set if it adds a foreign key that changes the table's rows.
	Cascades bool
	// InPlace is set if the statement forbids the server to make a copy of the table.
	InPlace bool
	// Zone is the time zone of the session, which the log only has if the statement has used it.
	Zone       string
	Partitions PartitionEdit
}

// ColumnEdit adds a column if From is "", and drops one if To is.
type ColumnEdit struct {
	From, To string
	// Redefined is set if the column was given a type, which may be the one that it had.
	Redefined bool
	// Filled is set if older rows may have another value than NULL in a new column.
	Filled bool
	// Value is that value.
	Value Constant
	// Optional edits do nothing if they cannot be done.
	Optional bool
}

// harmlessOptions are the options of a table or of the statement that leave rows as they are.
var harmlessOptions = strings.Fields(`ALGORITHM LOCK AUTO_INCREMENT AVG_ROW_LENGTH CHARSET CHECKSUM COLLATE COMMENT
	COMPRESSION DELAY_KEY_WRITE ENCRYPTED ENCRYPTION ENCRYPTION_KEY_ID KEY_BLOCK_SIZE MAX_ROWS MIN_ROWS PACK_KEYS
	PAGE_COMPRESSED PAGE_COMPRESSION_LEVEL ROW_FORMAT STATS_AUTO_RECALC STATS_PERSISTENT STATS_SAMPLE_PAGES TABLESPACE
	AUTOEXTEND_SIZE`)

// harmlessClauses start the clauses that leave rows, columns and keys as they are.
var harmlessClauses = []string{
	"ADD PARTITION", "COALESCE PARTITION", "REORGANIZE PARTITION", "REBUILD PARTITION", "OPTIMIZE PARTITION",
	"ANALYZE PARTITION", "ALTER", "DROP FOREIGN KEY", "DROP CHECK",
}

// harmlessFlags are the options that have no value.
var harmlessFlags = []string{
	"FORCE", "ENABLE KEYS", "DISABLE KEYS", "WITH VALIDATION", "WITHOUT VALIDATION", "REMOVE PARTITIONING",
}

var constraintWords = []string{
	"INDEX", "KEY", "FULLTEXT", "SPATIAL", "CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "CHECK",
}

func alter(ts tokens, database string) (edits []Edit) {
	ts.take("ONLINE")
	// IGNORE deletes the rows that a new key has no room for.
	ignores := ts.take("IGNORE")
	if !ts.take("TABLE") {
		return nil
	}
	ts.take("IF EXISTS")
	edit := Edit{Action: Alter, Table: ts.name(database)}
	edit.InPlace = ts.isInPlace()
	ts.skipWait()
	var renames []Edit
	clauses := ts.split()
	// This clause stands alone, and has commas of its own.
	if ts.has("REORGANIZE PARTITION") {
		clauses = []tokens{ts}
	}
	for _, clause := range clauses {
		// A partition may be exchanged with another table, or made from one.
		if other, found := clause.after("TABLE"); found {
			edits = append(edits, Edit{Action: Rewrite, Table: other.name(database)})
		}
	}
	clauses, edit.Partitions = cutPartitionRows(clauses)
	if edit.Partitions.ChangesRows() {
		edit.InPlace = !ts.has("COPY")
	} else {
		edit.Partitions = partitionBounds(ts)
	}
	if ignores {
		edit.Action = Rewrite
	}
	for _, clause := range clauses {
		if to, found := renamedTable(clause, database); found {
			renames = []Edit{{Action: Rename, Table: edit.Table, To: to}}
			continue
		}
		keepsRows := edit.addClause(clause)
		if !keepsRows {
			edit.Action = Rewrite
		}
	}
	edit.noteDefaults(clauses)
	return slices.Concat(edits, []Edit{edit}, renames)
}

// renamedTable returns the new name, if the clause renames the table itself.
func renamedTable(clause tokens, database string) (_ Name, found bool) {
	if !clause.take("RENAME") || clause.startsWith("COLUMN", "INDEX", "KEY") {
		return Name{}, false
	}
	clause.takeAny("TO", "AS", "=")
	return clause.name(database), true
}

// noteDefaults makes a new column's value unknown if another clause sets or drops its default, as MariaDB allows.
func (a *Alteration) noteDefaults(clauses []tokens) {
	for _, clause := range clauses {
		if !clause.take("ALTER") || !clause.has("SET DEFAULT", "DROP DEFAULT") {
			continue
		}
		clause.take("COLUMN")
		clause.take("IF EXISTS")
		name := clause.next()
		for i, column := range a.Columns {
			if column.From == "" && strings.EqualFold(column.To, name) {
				a.Columns[i].Filled = true
				a.Columns[i].Value = Constant{}
			}
		}
	}
}

// addClause adds one clause of ALTER TABLE to the alteration. It reports false for a clause that may change rows in a
// way that an Alteration cannot say.
func (a *Alteration) addClause(clause tokens) bool {
	switch {
	// The rows go whose values the new lists lack.
	case clause.startsWith("REORGANIZE") && clause.has("VALUES IN"):
		return false
	case clause.takeAny(harmlessClauses...):
		return true
	case clause.startsWith("ADD", "DROP") && clause.has("SYSTEM VERSIONING", "PERIOD FOR"),
		clause.take("DROP PARTITION"):
		return false
	case clause.take("DROP PRIMARY KEY"):
		a.Indexes = append(a.Indexes, "PRIMARY")
	case clause.takeAny("DROP INDEX", "DROP KEY", "DROP CONSTRAINT", "RENAME INDEX", "RENAME KEY"):
		clause.take("IF EXISTS")
		a.Indexes = append(a.Indexes, clause.next())
	case clause.take("ADD"):
		a.addDefinitions(clause)
	case clause.startsWith("DROP", "RENAME", "CHANGE", "MODIFY"):
		a.editColumn(clause)
	default:
		return areHarmless(clause)
	}
	return true
}

func (a *Alteration) addDefinitions(clause tokens) {
	clause.take("COLUMN")
	optional := clause.take("IF NOT EXISTS")
	definitions := []tokens{clause}
	if clause.take("(") {
		definitions = clause.split()
	}
	for _, definition := range definitions {
		a.Cascades = a.Cascades || definition.cascades()
		if definition.startsWith(constraintWords...) {
			continue
		}
		edit := ColumnEdit{To: definition.next(), Optional: optional}
		edit.Filled = fillsRows(definition)
		if edit.Filled {
			edit.Value = constantOf(definition)
		}
		a.Columns = append(a.Columns, edit)
	}
}

// fillsRows reports whether a new column of this definition may get another value than NULL in the rows that exist.
func fillsRows(definition tokens) bool {
	if definition.has("NOT NULL", "AUTO_INCREMENT", "SERIAL", "AS", "KEY") {
		return true
	}
	value, hasDefault := definition.after("DEFAULT")
	// The last of several defaults counts.
	return hasDefault && (!value.startsWith("NULL") || value.has("DEFAULT"))
}

func (a *Alteration) editColumn(clause tokens) {
	verb := strings.ToUpper(clause.next())
	clause.take("COLUMN")
	edit := ColumnEdit{Optional: clause.take("IF EXISTS"), Redefined: verb == "CHANGE" || verb == "MODIFY"}
	edit.From = clause.next()
	switch verb {
	case "MODIFY":
		edit.To = edit.From
	case "CHANGE", "RENAME":
		clause.take("TO")
		edit.To = clause.next()
	}
	a.Columns = append(a.Columns, edit)
	a.Cascades = a.Cascades || clause.cascades()
}

// areHarmless reports whether some table options all leave the rows as they are. They need no commas between them.
func areHarmless(options tokens) bool {
	for len(options) > 0 {
		options.take("DEFAULT")
		switch {
		case options.takeAny(harmlessFlags...):
		case options.takeAny("ENGINE =", "ENGINE"):
			if !strings.EqualFold(options.next(), "InnoDB") {
				return false
			}
		case options.take("PARTITION BY"):
			return true
		case options.take("CHARACTER SET"), options.takeAny(harmlessOptions...):
			options.take("=")
			options.next()
		default:
			return false
		}
	}
	return true
}

func (ts tokens) isInPlace() bool {
	options := slices.DeleteFunc(slices.Clone(ts), func(t token) bool { return t.is("=") })
	return options.has("ALGORITHM INSTANT", "ALGORITHM INPLACE", "ALGORITHM NOCOPY") &&
		!options.has("ALGORITHM COPY", "ALGORITHM DEFAULT")
}

func (ts tokens) cascades() bool {
	return ts.has("ON DELETE CASCADE", "ON UPDATE CASCADE", "ON DELETE SET", "ON UPDATE SET")
}

// Cascades returns the foreign keys that change a table's rows, from what SHOW CREATE TABLE prints.
func Cascades(definition string) (names []string) {
	body, _ := Dialect{}.tokenize(definition, math.MaxInt).after("(")
	for _, part := range body.split() {
		if part.take("CONSTRAINT") && part.cascades() {
			names = append(names, part.next())
		}
	}
	return names
}
