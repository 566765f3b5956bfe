package session

import (
	"context"
	"io"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
)

const maxCursors = 100

// The bits of DeclareCursorStmt.Options for BINARY, SCROLL and WITH HOLD.
const cursorBinary, cursorScroll, cursorHold = 0x1, 0x2, 0x20

// Cursor is a query that is read forward in steps, within a transaction.
type Cursor struct {
	rows   *query.Rows
	cancel context.CancelFunc
	// depth is the number of savepoints when it was declared.
	depth int
}

// Declare runs DECLARE. It calls start for the cursor's query, with a context that lasts until the cursor is closed.
func (t *Transaction) Declare(
	ctx context.Context, statement syntax.Statement, start func(context.Context) (*query.Rows, error),
) error {
	command := statement.Tree.GetDeclareCursorStmt()
	switch {
	case command.Options&(cursorBinary|cursorScroll|cursorHold) != 0:
		return pgerror.Unsupported("a cursor with BINARY, SCROLL or WITH HOLD")
	case !t.block && !statement.InBatch:
		return errOutsideBlock("DECLARE CURSOR")
	case t.cursors[command.Portalname] != nil:
		return pgerror.New(pgerror.DuplicateCursor, "cursor %q already exists", command.Portalname)
	case len(t.cursors) >= maxCursors:
		return pgerror.New(pgerror.ProgramLimitExceeded, "a transaction can have at most %d open cursors", maxCursors).
			WithHint("Close some.")
	}
	// The query outlives this statement, but can be cancelled through it meanwhile.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	rows, err := start(lasting)
	if err != nil {
		cancel()
		return err
	}
	t.cursors[command.Portalname] = &Cursor{rows, cancel, len(t.savepoints)}
	return nil
}

// Cursor finds an open cursor. The transaction may be nil.
func (t *Transaction) Cursor(name string) (*Cursor, error) {
	if t == nil || t.cursors[name] == nil {
		return nil, pgerror.New(pgerror.InvalidCursorName, "cursor %q does not exist", name)
	}
	return t.cursors[name], nil
}

// CloseCursor runs CLOSE, or CLOSE ALL if the name is "", and returns the command tag.
func (t *Transaction) CloseCursor(name string) (tag string, err error) {
	if name == "" {
		t.closeCursors(0)
		return "CLOSE CURSOR ALL", nil
	}
	c, err := t.Cursor(name)
	if err != nil {
		return "", err
	}
	c.close()
	delete(t.cursors, name)
	return "CLOSE CURSOR", nil
}

func (t *Transaction) closeCursors(deeperThan int) {
	for name, c := range t.cursors {
		if c.depth > deeperThan {
			c.close()
			delete(t.cursors, name)
		}
	}
}

func (c *Cursor) close() {
	c.cancel()
	c.rows.Close()
}

// Fields describes the cursor's columns. It is never nil.
func (c *Cursor) Fields() []query.Field { return append([]query.Field{}, c.rows.Fields()...) }

// Fetch returns the rows of a FETCH or MOVE. Binary has the wire format of each column.
func (c *Cursor) Fetch(ctx context.Context, command *pg_query.FetchStmt, binary []bool) (*Fetch, error) {
	if command.Direction != pg_query.FetchDirection_FETCH_FORWARD || command.HowMany <= 0 {
		return nil, pgerror.New(pgerror.ObjectNotInPrerequisiteState, "cursor can only scan forward")
	}
	c.rows.SetFormats(binary)
	return &Fetch{ctx, c, command.HowMany}, nil
}

// Fetch is the rows of one FETCH. If that is cancelled, so is the cursor's query.
type Fetch struct {
	ctx    context.Context
	cursor *Cursor
	left   int64
}

// Next returns a row in wire format, or io.EOF.
func (f *Fetch) Next() ([][]byte, error) {
	if f.left == 0 {
		return nil, io.EOF
	}
	f.left--
	defer context.AfterFunc(f.ctx, f.cursor.cancel)()
	return f.cursor.rows.Next()
}

// Close leaves the cursor open.
func (f *Fetch) Close() {}
