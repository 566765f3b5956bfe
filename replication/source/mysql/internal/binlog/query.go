package binlog

import (
	"strings"

	"github.com/go-mysql-org/go-mysql/replication"

	"serac/replication/source/mysql/internal/statement"
	"serac/replication/source/mysql/internal/wire"
)

// The bits of sql_mode that matter.
const (
	modeANSIQuotes         = 1 << 2
	modeMSSQL              = 1 << 10
	modeNoBackslashEscapes = 1 << 20
	// modeStrict is STRICT_TRANS_TABLES and STRICT_ALL_TABLES.
	modeStrict = 1<<21 | 1<<22
	// modeEmptyIsNull is MariaDB's.
	modeEmptyIsNull = 1 << 32
)

// query is the body of an event that holds a statement.
type query struct {
	errorCode uint64
	// variables are those of the session that ran it.
	variables []byte
	database  []byte
	text      []byte
}

func parseQuery(e *Event) (query, error) {
	const threadAndDurationBytes = 8
	var q query
	in := wire.NewCursor(e.Body)
	in.Skip(threadAndDurationBytes)
	databaseLength := in.Uint(1)
	q.errorCode = in.Uint(2)
	q.variables = in.Bytes(in.Uint(2))
	q.database = in.Bytes(databaseLength)
	in.Skip(1) // a zero byte
	if in.Failed() {
		return query{}, damaged("the event of a statement is cut short")
	}
	q.text = in.Rest()
	if e.Type != replication.MARIADB_QUERY_COMPRESSED_EVENT {
		return q, nil
	}
	var err error
	q.text, err = inflate(q.text)
	return q, err
}

// session has the settings under which a statement ran.
type session struct {
	mode uint64
	// client is the collation of the statement's text, and connection that to which its strings were converted.
	client, connection uint16
	zone               string
}

// session reads the variables that matter, which come before all that it does not know.
func (q *query) session() (s session, _ error) {
	const (
		flags         = 0
		sqlMode       = 1
		autoIncrement = 3
		charset       = 4
		timeZone      = 5
		catalog       = 6
	)
	in := wire.NewCursor(q.variables)
	for known := true; known && in.Len() > 0; {
		switch in.Byte() {
		case flags, autoIncrement:
			in.Skip(4)
		case sqlMode:
			s.mode = in.Uint(8)
		case catalog:
			in.Skip(in.Uint(1))
		case charset:
			s.client = uint16(in.Uint(2))
			s.connection = uint16(in.Uint(2))
			in.Skip(2) // the server's
		case timeZone:
			s.zone = string(in.Bytes(in.Uint(1)))
		default:
			known = false
		}
	}
	if in.Failed() {
		return session{}, damaged("the settings of a statement are cut short")
	}
	return s, nil
}

func (r *Reader) readQuery(e *Event, usesTemporaryTable bool) error {
	q, err := parseQuery(e)
	if err != nil {
		return err
	}
	e.Kind = Query
	// Nearly all are this one, which needs no parser.
	if string(q.text) == "BEGIN" {
		e.Statement.Kind = statement.Begin
	} else if err := r.parseStatement(e, &q); err != nil {
		return err
	}
	// The statement may have failed half-way, or have meant a temporary table of that name.
	if q.errorCode != 0 || usesTemporaryTable || r.Transaction.twoPhaseAlter {
		assumeRewrites(e.Edits)
	}

	switch e.Statement.Kind {
	case statement.Begin:
		r.awaitsCommit = true
		r.Transaction.XA = r.Transaction.XA || e.XID != ""
	case statement.Commit, statement.Rollback:
		e.Ends = true
	default:
		e.Ends = !r.awaitsCommit
	}
	return nil
}

func (r *Reader) parseStatement(e *Event, q *query) error {
	s, err := q.session()
	if err != nil {
		return err
	}
	text, err := r.Decode(s.client, q.text)
	if err != nil {
		return err
	}
	dialect := statement.Dialect{
		MariaDB:            r.MariaDB,
		ANSIQuotes:         s.mode&modeANSIQuotes != 0,
		NoBackslashEscapes: s.mode&modeNoBackslashEscapes != 0,
		Brackets:           r.MariaDB && s.mode&modeMSSQL != 0,
		EmptyIsNull:        r.MariaDB && s.mode&modeEmptyIsNull != 0,
		Recodes:            s.client != s.connection,
	}
	e.Statement = dialect.Parse(text, string(q.database))
	for i := range e.Edits {
		e.Edits[i].Zone = s.zone
	}
	// A statement can set another mode for itself alone.
	e.Strict = s.mode&modeStrict != 0 && !strings.Contains(strings.ToLower(text), "sql_mode")
	return nil
}

// assumeRewrites turns each Alter and Truncate into a Rewrite. Use it when the edits' effect on the rows is not known.
func assumeRewrites(edits []statement.Edit) {
	for i, edit := range edits {
		if edit.Action == statement.Alter || edit.Action == statement.Truncate {
			edits[i].Action = statement.Rewrite
		}
	}
}
