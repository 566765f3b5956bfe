// Package history follows one table's schema through the statements in the binary log. It does no I/O.
//
// The log names a row's columns, and a name can pass from one column to another. So a History starts from a stored
// fingerprint, and keeps the id of each column through every ALTER. It takes only names from the statements. Types
// come from the fingerprint at its start and from the catalog at its end, and any type in between is not known.
// Whatever cannot be proved to leave the rows as they are counts as a rewrite, after which the table is compared.
package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
)

// Version is a table between two statements that define it.
type Version struct {
	// After is the position of the statement that made this version. It is "" for the first.
	After source.Position
	// Name is folded.
	Name statement.Name
	// Columns are in no order.
	Columns []Column
}

// Column is a column of a Version.
type Column struct {
	ID   int
	Name string
	// Redefined is set once a statement has added the column or given it a type, so that History.Before lacks its type.
	Redefined bool
}

// Index returns -1 if no column has the name, whose case does not count.
func (v *Version) Index(name string) int {
	return slices.IndexFunc(v.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// History is the versions that a table has had since a fingerprint.
type History struct {
	// Before is that fingerprint, which holds at the position Since.
	Before   *catalog.Fingerprint
	Since    source.Position
	Versions []Version

	// Rewritten says why the log does not account for the table's rows, or is "".
	Rewritten string
	// Until is the first statement after which the rows may have values that the log does not show.
	Until source.Position
	// Mentioned is set if any statement has been about the table, even a harmless one.
	Mentioned bool
	// Dropped is set if the table is gone.
	Dropped bool
	// Vacated is when it was last renamed or dropped, in Unix seconds of the server's clock, or 0.
	Vacated int64
	// HadCascades is set if it has at any time had a foreign key that changes its rows.
	HadCascades bool

	server *publisher.Server
	lastID int
	// unexplained is set if a statement has named a column that the table should not have had.
	unexplained bool
	// nonStrict has the ids of the columns that were redefined outside strict mode, where NULL may become 0.
	nonStrict map[int]bool
	// shiftedID is the highest column id at the last ALTER that may have moved TIMESTAMPs, or 0.
	shiftedID int
	// rewrittenIDs has the columns that Rewritten is about, and rewrittenWhole is set if it is about more than those.
	rewrittenIDs   []int
	rewrittenWhole bool
	// filled has the value that the older rows got in each new column, by its id, unless that is NULL.
	filled     map[int]statement.Constant
	partitions partitions
}

// New starts from a fingerprint that holds at a position.
func New(server *publisher.Server, f *catalog.Fingerprint, since source.Position) *History {
	first := Version{Name: server.FoldName(f.Name)}
	for i, c := range f.Columns {
		first.Columns = append(first.Columns, Column{ID: f.ColumnIDs[i], Name: c.Name})
	}
	return &History{
		Before:      f,
		Since:       since,
		Versions:    []Version{first},
		Until:       source.Present,
		HadCascades: f.Cascades,
		server:      server,
		lastID:      f.LastID,
		nonStrict:   map[int]bool{},
		filled:      map[int]statement.Constant{},
		partitions:  partitions{list: slices.Clone(f.Partitioning.Partitions)},
	}
}

// Latest returns the last version.
func (h *History) Latest() *Version { return &h.Versions[len(h.Versions)-1] }

// At returns the version that the transaction at a position found.
func (h *History) At(position source.Position) *Version {
	i := len(h.Versions) - 1
	for h.Versions[i].After >= position {
		i--
	}
	return &h.Versions[i]
}

// IsUnchanged reports whether no statement has mattered to the table.
func (h *History) IsUnchanged() bool { return len(h.Versions) == 1 && h.Rewritten == "" }

// IsRenamed reports whether the table ends under another name than it started with.
func (h *History) IsRenamed() bool { return h.Versions[0].Name != h.Latest().Name }

// FormerName is the name that the table had before its last renames, which may be older than this history.
func (h *History) FormerName() catalog.FormerName {
	if h.IsRenamed() {
		return catalog.FormerName{Name: h.Versions[0].Name, Vacated: h.Vacated}
	}
	return h.Before.Former
}

// MarkRewritten keeps the first reason, and the earliest position. The ids are of the only columns that it is about.
func (h *History) MarkRewritten(at source.Position, reason string, ids ...int) {
	h.Rewritten = cmp.Or(h.Rewritten, reason)
	h.Until = min(h.Until, at)
	h.rewrittenIDs = append(h.rewrittenIDs, ids...)
	h.rewrittenWhole = h.rewrittenWhole || len(ids) == 0
}

// MarkDropped ends the history. The reason that it records is only shown if another table turns up under the name.
func (h *History) MarkDropped(at source.Position) {
	h.Dropped = true
	h.MarkRewritten(at, "Another table has taken its name.")
}

// Apply adds an edit from the log, unless it is to another table. With strict, its session was in strict mode.
func (h *History) Apply(edit statement.Edit, at source.Position, logged time.Time, strict bool) {
	latest := *h.Latest()
	if at < h.Since || h.Dropped || !Targets(h.server, edit, latest.Name) {
		return
	}
	h.Mentioned = true
	// A column that was added after the fingerprint may be a TIMESTAMP. Compare decides that, once its type is known.
	if edit.Action == statement.Alter && shiftsTimestamps(h.server, edit) {
		h.shiftedID = h.lastID
	}
	h.HadCascades = h.HadCascades || edit.Cascades
	if !Outdates(h.server, edit, h.Before) {
		return
	}
	next := Version{After: at, Name: latest.Name}
	switch {
	case edit.Action == statement.Rename:
		next.Name = h.server.FoldName(edit.To)
	case edit.Action != statement.Alter && edit.Action != statement.Rewrite:
		h.MarkDropped(at)
	case edit.Action == statement.Rewrite:
		h.MarkRewritten(at, "It was altered in a way that may have changed its rows.")
	case dropsKey(edit, h.Before):
		h.MarkRewritten(at, "Its key changed.")
	case edit.Cascades && !h.server.LogsCascades():
		h.MarkRewritten(at, "It was given a foreign key that cascades.")
	}
	if shifted := shiftedColumns(h.server, edit, h.Before); edit.Action == statement.Alter && len(shifted) > 0 {
		h.MarkRewritten(at, shiftedReason(h.Before.Column(shifted[0]).Name), shifted...)
	}
	h.editPartitions(edit.Partitions, at)
	if h.Dropped || next.Name != latest.Name {
		h.Vacated = logged.Unix()
	}
	next.Columns = h.editColumns(edit.Columns, at, strict)
	h.Versions = append(h.Versions, next)
}

func (h *History) editPartitions(edit statement.PartitionEdit, at source.Position) {
	if edit.Verb == statement.KeepPartitions {
		return
	}
	if edit.ChangesRows() {
		h.Until = min(h.Until, at)
	}
	isKnown := h.partitions.apply(edit, at, h.Before)
	if !isKnown {
		h.MarkRewritten(at, partitionsReason)
	}
}

// editColumns returns the columns of the next version. Each edit names a column as it was before the statement.
func (h *History) editColumns(edits []statement.ColumnEdit, at source.Position, strict bool) []Column {
	next := Version{Columns: slices.Clone(h.Latest().Columns)}
	for _, edit := range edits {
		switch i := h.Latest().Index(edit.From); {
		case edit.From == "":
		case i < 0:
			h.unexplained = h.unexplained || !edit.Optional
		case edit.Redefined:
			c := &next.Columns[i]
			// Only a column's first and last types are known, and one between them may have been narrower.
			if c.Redefined {
				h.MarkRewritten(at, fmt.Sprintf("Column %q was defined more than once.", edit.From), c.ID)
			}
			c.Name = edit.To
			c.Redefined = true
			h.nonStrict[c.ID] = !strict
		default:
			next.Columns[i].Name = edit.To
		}
	}
	next.Columns = slices.DeleteFunc(next.Columns, func(c Column) bool { return c.Name == "" })
	for _, edit := range edits {
		if edit.From != "" || edit.Optional && next.Index(edit.To) >= 0 {
			continue
		}
		h.lastID++
		if edit.Filled {
			h.filled[h.lastID] = edit.Value
		}
		next.Columns = append(next.Columns, Column{ID: h.lastID, Name: edit.To, Redefined: true})
	}
	return next.Columns
}

// Fingerprint gives the catalog's present definition the ids of the latest version. It returns nil if the statements
// do not lead to that definition.
func (h *History) Fingerprint(d *catalog.Definition) *catalog.Fingerprint {
	latest := h.Latest()
	if h.Dropped || h.unexplained || latest.Name != h.server.FoldName(d.Name) || len(latest.Columns) != len(d.Columns) {
		return nil
	}
	now := &catalog.Fingerprint{
		Definition: *d,
		ID:         h.Before.ID,
		LastID:     h.lastID,
		Described:  h.Before.Described,
		Former:     h.FormerName(),
		Adjusted:   h.Before.Adjusted,
	}
	for _, c := range d.Columns {
		i := latest.Index(c.Name)
		if i < 0 {
			return nil
		}
		now.ColumnIDs = append(now.ColumnIDs, latest.Columns[i].ID)
	}
	return now
}
