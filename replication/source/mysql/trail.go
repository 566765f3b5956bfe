package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/statement"
)

// stage is a table between two statements that define it.
type stage struct {
	// after is the position of the first of those.
	after source.Position
	// name is a key.
	name    statement.Name
	columns []stagedColumn
}

type stagedColumn struct {
	id   int
	name string
	// fresh is set once a statement has added or redefined it. Its type is then no longer that of the earlier fingerprint.
	fresh bool
}

func (s *stage) index(name string) int {
	return slices.IndexFunc(s.columns, func(c stagedColumn) bool { return strings.EqualFold(c.name, name) })
}

// trail follows a table from a fingerprint through the statements in the log.
type trail struct {
	before *fingerprint
	// since is where the fingerprint holds.
	since  source.Position
	stages []stage
	lastID int
	// lax has the columns that were redefined outside strict mode, where NULL may become 0.
	lax map[int]bool

	// rewritten says why the stream no longer accounts for its rows, which is from the position until on.
	rewritten string
	until     source.Position
	// dropped is set if the table is gone, and lost if its columns could not be followed.
	dropped, lost bool
	// cascaded is set if it has had a foreign key that changes its rows.
	cascaded bool
	// shiftedID is the last column that it had when an alteration may have moved its TIMESTAMPs, or 0.
	shiftedID int
	// vacated is when it last gave up a name, in seconds of the server's clock, or 0.
	vacated int64
}

func newTrail(at *state, f *fingerprint, since source.Position) *trail {
	first := stage{name: at.key(f.Name)}
	for i, c := range f.Columns {
		first.columns = append(first.columns, stagedColumn{id: f.ColumnIDs[i], name: c.Name})
	}
	return &trail{before: f, since: since, stages: []stage{first}, lastID: f.LastID, lax: map[int]bool{}, until: source.Present, cascaded: f.Cascades}
}

func (t *trail) last() *stage { return &t.stages[len(t.stages)-1] }

func (t *trail) isCalm() bool { return len(t.stages) == 1 && t.rewritten == "" }

// concerns reports whether an edit is to the table of a name.
func (s *state) concerns(edit statement.Edit, name statement.Name) bool {
	return s.key(edit.Table) == name || edit.Action == statement.DropDatabase && s.fold(edit.Table.Database) == name.Database
}

// disturbs reports whether an edit may change what a table's rows or their events mean.
func (s *state) disturbs(edit statement.Edit, f *fingerprint) bool {
	if edit.Action == statement.Alter {
		return len(edit.Columns) > 0 || edit.Cascades || dropsKey(edit, f) || s.shiftedColumn(edit, f) != ""
	}
	return edit.Action != statement.Truncate
}

// dropsKey counts a primary key that came after the fingerprint too, since that may have replaced NULLs.
func dropsKey(edit statement.Edit, f *fingerprint) bool {
	return slices.ContainsFunc(edit.Indexes, func(name string) bool {
		return strings.EqualFold(name, f.KeyName) || strings.EqualFold(name, "PRIMARY")
	})
}

func (t *trail) rewrite(at source.Position, format string, args ...any) {
	t.rewritten, t.until = cmp.Or(t.rewritten, fmt.Sprintf(format, args...)), min(t.until, at)
}

func (t *trail) supersede(at source.Position) {
	t.dropped = true
	t.rewrite(at, "Another table has taken its name.")
}

func (t *trail) follow(server *state, edit statement.Edit, at source.Position, strict bool) {
	if at < t.since || t.dropped || !server.concerns(edit, t.last().name) {
		return
	}
	// The type of a column that came after the fingerprint is not known yet.
	if edit.Action == statement.Alter && !edit.InPlace && server.shiftsTimestamps {
		t.shiftedID = t.lastID
	}
	if t.cascaded = t.cascaded || edit.Cascades; !server.disturbs(edit, t.before) {
		return
	}
	next := stage{after: at, name: t.last().name, columns: t.last().columns}
	switch {
	case edit.Action == statement.Rename:
		next.name = server.key(edit.To)
	case edit.Action != statement.Alter && edit.Action != statement.Rewrite:
		t.supersede(at)
	case edit.Action == statement.Rewrite:
		t.rewrite(at, "It was altered in a way that may have changed its rows.")
	case dropsKey(edit, t.before):
		t.rewrite(at, "Its key changed.")
	case edit.Cascades && !server.logsCascades():
		t.rewrite(at, "It was given a foreign key that cascades.")
	case server.shiftedColumn(edit, t.before) != "":
		t.rewrite(at, "%s", shiftedReason(server.shiftedColumn(edit, t.before)))
	}
	next.columns = t.editColumns(edit.Columns, at, strict)
	t.stages = append(t.stages, next)
}

// editColumns returns those of the next stage, in no order.
func (t *trail) editColumns(edits []statement.ColumnEdit, at source.Position, strict bool) []stagedColumn {
	next := stage{columns: slices.Clone(t.last().columns)}
	for _, edit := range edits {
		switch i := t.last().index(edit.From); {
		case edit.From == "":
		case i < 0:
			t.lost = t.lost || !edit.Optional
		case edit.Redefined:
			// Only a column's first and last types are known, and one between them may have been narrower.
			if next.columns[i].fresh {
				t.rewrite(at, "Column %q was defined more than once.", edit.From)
			}
			next.columns[i].name, next.columns[i].fresh, t.lax[next.columns[i].id] = edit.To, true, !strict
		default:
			next.columns[i].name = edit.To
		}
	}
	next.columns = slices.DeleteFunc(next.columns, func(c stagedColumn) bool { return c.name == "" })
	for _, edit := range edits {
		if edit.From != "" || edit.Optional && next.index(edit.To) >= 0 {
			continue
		}
		if t.lastID++; edit.Filled {
			t.rewrite(at, "Column %q was added, and older rows show its default.", edit.To)
		}
		next.columns = append(next.columns, stagedColumn{t.lastID, edit.To, true})
	}
	return next.columns
}

// arrive returns the fingerprint of the table at the end of the trail, or nil if the statements do not lead to the definition.
func (t *trail) arrive(server *state, d *definition) *fingerprint {
	last := t.last()
	if t.dropped || t.lost || last.name != server.key(d.Name) || len(last.columns) != len(d.Columns) {
		return nil
	}
	now := &fingerprint{definition: *d, ID: t.before.ID, LastID: t.lastID, Described: t.before.Described, Former: t.former()}
	for _, c := range d.Columns {
		i := last.index(c.Name)
		if i < 0 {
			return nil
		}
		now.ColumnIDs = append(now.ColumnIDs, last.columns[i].id)
	}
	return now
}
