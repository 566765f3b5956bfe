// Package statement tells what a statement in the binary log does to tables. The server has accepted the statement, so
// it is not checked. Whatever is not known to be harmless counts as a rewrite of its table, or as a write to any.
package statement

import (
	"math"
	"strings"
)

// Name is that of a table.
type Name struct{ Database, Table string }

func (n Name) String() string { return n.Database + "." + n.Table }

// Kind is a class of statements.
type Kind int

// The kinds.
const (
	// Definition does nothing to tables but its Edits.
	Definition Kind = iota
	// Write may have changed rows of any table, through a trigger, a view or a function.
	Write
	Begin
	Commit
	Rollback
	RollbackToSavepoint
	XAEnd
	XACommit
	XARollback
)

// Statement is one from the log.
type Statement struct {
	Kind Kind
	// XID names an XA transaction.
	XID   string
	Edits []Edit
}

// Action is what an Edit does.
type Action int

// The actions.
const (
	// Create gives the name to a new table.
	Create Action = iota
	Drop
	// DropDatabase has no table in its name.
	DropDatabase
	Rename
	Truncate
	// Rewrite may have changed any row.
	Rewrite
	// Alter changes only what its Alteration says.
	Alter
)

// Edit is what a statement does to one table.
type Edit struct {
	Action    Action
	Table, To Name
	Alteration
}

// leadingTokens are enough to classify a statement that defines no table. Such a statement may be huge.
const leadingTokens = 16

// harmlessVerbs start statements that change no table, but for the forms that Parse looks for first.
var harmlessVerbs = strings.Fields("SAVEPOINT RELEASE GRANT REVOKE RENAME SET FLUSH OPTIMIZE REPAIR INSTALL UNINSTALL")

// Parse reads a statement that ran in a default database. It accepts any text.
func (d Dialect) Parse(text, database string) Statement {
	ts := d.tokenize(text, leadingTokens)
	_, writesSystemTable := ts.cutSystemWrite(database)
	if writesSystemTable || ts.startsWith("CREATE", "ALTER", "DROP", "RENAME", "SET", "OPTIMIZE") {
		ts = d.tokenize(text, math.MaxInt)
	}
	for ts.take("SET STATEMENT") {
		ts, _ = ts.after("FOR")
	}
	switch {
	case len(ts) == 0:
		return Statement{}
	case ts.takeAny("BEGIN", "XA START"):
		return Statement{Kind: Begin, XID: ts.xid()}
	case ts.take("COMMIT"):
		return Statement{Kind: Commit}
	case ts.take("ROLLBACK TO"):
		return Statement{Kind: RollbackToSavepoint}
	case ts.take("ROLLBACK"):
		return Statement{Kind: Rollback}
	case ts.take("XA END"):
		return Statement{Kind: XAEnd, XID: ts.xid()}
	case ts.take("XA COMMIT"):
		return Statement{Kind: XACommit, XID: ts.xid()}
	case ts.take("XA ROLLBACK"):
		return Statement{Kind: XARollback, XID: ts.xid()}
	case ts.take("TRUNCATE"):
		ts.take("TABLE")
		return Statement{Edits: []Edit{{Action: Truncate, Table: ts.name(database)}}}
	case ts.take("CREATE"):
		return create(ts, database)
	case ts.take("DROP"):
		return Statement{Edits: drop(ts, database)}
	case ts.takeAny("RENAME TABLE", "RENAME TABLES"):
		return Statement{Edits: rename(ts, database)}
	case ts.take("ALTER"):
		return Statement{Edits: alter(ts, database)}
	case ts.takeAny("OPTIMIZE TABLE", "OPTIMIZE TABLES"):
		return Statement{Edits: editEach(ts, Alter, database)}
	// MariaDB's other ANALYZE runs an UPDATE or a DELETE.
	case ts.takeAny("ANALYZE TABLE", "ANALYZE TABLES"), ts.startsWith(harmlessVerbs...), isHeartbeat(ts, database):
		return Statement{}
	default:
		return Statement{Kind: Write}
	}
}

func (ts tokens) xid() string {
	var id strings.Builder
	for _, t := range ts {
		id.WriteString(strings.ToLower(t.text) + " ")
	}
	return id.String()
}

// cutSystemWrite recognizes the start of a write to a single table of the database mysql, and returns the rest.
func (ts tokens) cutSystemWrite(database string) (_ tokens, found bool) {
	updates := ts.take("UPDATE")
	writes := updates || ts.takeAny("INSERT INTO", "REPLACE INTO", "DELETE FROM")
	if !writes {
		return nil, false
	}
	table := ts.name(database)
	if table.Database != "mysql" {
		return nil, false
	}
	ts.take("(") // the columns of an insert, which would look like a call
	if updates {
		// Anything else may join another table.
		return ts.cutPrefix("SET")
	}
	return ts, true
}

// harmlessCalls may come before a parenthesis. Any other word may be a stored function.
var harmlessCalls = strings.Fields("VALUES VALUE IN WHERE AND OR NOW UTC_TIMESTAMP CURRENT_TIMESTAMP UNIX_TIMESTAMP")

// isHeartbeat recognizes the writes that hosted services make to the server's own tables, always as statements.
// Those tables have no triggers.
func isHeartbeat(ts tokens, database string) bool {
	rest, found := ts.cutSystemWrite(database)
	return found && !rest.has("SELECT", "USING", "TABLE") && !rest.mayCallFunction()
}

// mayCallFunction reports whether there may be a call of a stored function, which can write to any table.
func (ts tokens) mayCallFunction() bool {
	for i := 0; i+1 < len(ts); i++ {
		if !ts[i].isName() || !ts[i+1].is("(") {
			continue
		}
		qualified := i > 0 && ts[i-1].is(".")
		if qualified || !ts[i].is(harmlessCalls...) {
			return true
		}
	}
	return false
}

func create(ts tokens, database string) Statement {
	replaces := ts.take("OR REPLACE")
	switch {
	// In the row format the log has the columns in place of the query.
	case ts.startsWith("TABLE", "TEMPORARY") && ts.has("SELECT", "VALUES ("):
		return Statement{Kind: Write}
	case ts.take("TABLE IF NOT EXISTS"):
		// MySQL logs this even if the table was there. If it was not, an earlier edit has said so.
		return Statement{}
	case ts.takeAny("TABLE", "SEQUENCE") && (replaces || !ts.startsWith("IF")):
		return Statement{Edits: []Edit{{Action: Create, Table: ts.name(database)}}}
	case replaces && ts.takeAny("DATABASE", "SCHEMA"):
		return Statement{Edits: []Edit{{Action: DropDatabase, Table: Name{Database: ts.next()}}}}
	case ts.takeAny("INDEX", "UNIQUE INDEX", "FULLTEXT INDEX", "SPATIAL INDEX"):
		edit := dropIndex(ts, database)
		if !replaces {
			edit.Indexes = nil
		}
		return Statement{Edits: []Edit{edit}}
	default:
		return Statement{}
	}
}

func drop(ts tokens, database string) []Edit {
	switch {
	case ts.takeAny("DATABASE", "SCHEMA"):
		ts.take("IF EXISTS")
		return []Edit{{Action: DropDatabase, Table: Name{Database: ts.next()}}}
	case ts.take("INDEX"):
		return []Edit{dropIndex(ts, database)}
	case ts.takeAny("TABLE", "TABLES"):
		ts.take("IF EXISTS")
		return editEach(ts, Drop, database)
	default:
		return nil
	}
}

func editEach(tables tokens, action Action, database string) (edits []Edit) {
	for _, part := range tables.split() {
		edits = append(edits, Edit{Action: action, Table: part.name(database)})
	}
	return edits
}

func dropIndex(ts tokens, database string) Edit {
	ts.take("IF EXISTS")
	index := ts.next()
	ts, _ = ts.after("ON")
	table := ts.name(database)
	return Edit{Action: Alter, Table: table, Alteration: Alteration{Indexes: []string{index}, InPlace: ts.isInPlace()}}
}

func rename(ts tokens, database string) (edits []Edit) {
	ts.take("IF EXISTS")
	for _, part := range ts.split() {
		from := part.name(database)
		part.skipWait()
		part.take("TO")
		edits = append(edits, Edit{Action: Rename, Table: from, To: part.name(database)})
	}
	return edits
}
