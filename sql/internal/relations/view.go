package relations

import (
	"cmp"
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
)

// View is a stored query.
type View struct {
	// Text is the whole CREATE VIEW statement.
	Text string `json:"text"`
	// Uses keeps search_path and renames from changing what the text means.
	Uses []Use `json:"uses,omitempty"`
	// Renames is set if the statement lists the names of the columns.
	Renames bool `json:"renames,omitempty"`
	// Settings are those by which its literals of dates and times were read.
	Settings map[string]string `json:"settings,omitempty"`
	// Parent is set in place of all that, if a subscription has made the view.
	Parent *Parent `json:"parent,omitempty"`
}

// Use is a name as a query has it, and the relation that it stands for.
type Use struct {
	WrittenSchema string `json:"written_schema,omitempty"`
	WrittenName   string `json:"written_name"`
	Schema        string `json:"schema"`
	Name          string `json:"name"`
}

func (u Use) target() iceberg.Name { return iceberg.Name{Namespace: u.Schema, Table: u.Name} }

// findUse returns the relation that a name, as it was written, stands for.
func findUse(uses []Use, schema, table string) (iceberg.Name, bool) {
	for _, use := range uses {
		if use.WrittenSchema == schema && use.WrittenName == table {
			return use.target(), true
		}
	}
	return iceberg.Name{}, false
}

// viewScope resolves the names in a view as they were when it was made, and reads with its owner's privileges.
type viewScope struct {
	*Scope
	view  *View
	owner access.ID
}

func (v viewScope) Table(ctx context.Context, schema, table string) (*query.Relation, error) {
	name, found := findUse(v.view.Uses, schema, table)
	if !found {
		r, err := v.System.Table(ctx, schema, table)
		return v.hideConnectionStrings(r, v.owner), err
	}
	r, err := v.openWithChildren(ctx, name, v.owner)
	if r != nil {
		// It may have been renamed since.
		r.Name = iceberg.Name{Namespace: cmp.Or(schema, name.Namespace), Table: table}
	}
	return r, err
}

// Setting has only query.ClockSettings, as they were when the view was made.
func (v viewScope) Setting(name string) (string, bool) {
	value, found := v.view.Settings[name]
	return value, found
}

// NewView stores a query that the scope has just described.
func (s *Scope) NewView(text string, renames bool) *View {
	view := &View{Text: text, Uses: s.Uses(), Renames: renames, Settings: map[string]string{}}
	for _, name := range query.ClockSettings {
		view.Settings[name], _ = s.Setting(name)
	}
	return view
}

// Query parses the view's query.
func (v *View) Query() (*pg_query.SelectStmt, error) {
	if v.Parent != nil {
		return v.Parent.query(), nil
	}
	statements, err := syntax.Parse(v.Text)
	if err != nil || len(statements) != 1 || statements[0].Tree.GetViewStmt() == nil {
		return nil, pgerror.New(pgerror.DataCorrupted, "the text of a view in catalog.db is damaged: %s", v.Text)
	}
	return statements[0].Tree.GetViewStmt().Query.GetSelectStmt(), nil
}

// afterRename returns a view that reads a relation under its new name.
func (r *Relation) afterRename(from, to iceberg.Name) *Relation {
	moved := r.Draft()
	moved.View = new(*r.View)
	moved.View.Uses = slices.Clone(r.View.Uses)
	for i := range moved.View.Uses {
		if use := &moved.View.Uses[i]; use.target() == from {
			use.Schema = to.Namespace
			use.Name = to.Table
		}
	}
	return moved
}

// uses reports whether a relation, which may be nil, is a view that reads a name directly.
func (r *Relation) uses(name iceberg.Name) bool {
	return r != nil && r.View != nil && slices.ContainsFunc(r.View.Uses, func(u Use) bool { return u.target() == name })
}

// meansTheSame reports whether a view that was made for one version of a relation means the same on another.
// Either is nil if there is none.
func (v *View) meansTheSame(before, after *Relation) bool {
	if before == nil {
		return true // another engine had dropped it already
	}
	if after == nil || after.ID != before.ID || len(after.Columns) < len(before.Columns) {
		return false
	}
	same := func(a, b row.Column) bool {
		return a.Name == b.Name && a.Postgres.OID == b.Postgres.OID && a.Postgres.Modifier == b.Postgres.Modifier
	}
	if !slices.EqualFunc(before.Columns, after.Columns[:len(before.Columns)], same) {
		return false
	}
	if len(after.Columns) == len(before.Columns) {
		return true
	}
	widens, err := v.ChangesWithNewColumns()
	return err == nil && !widens
}

// ChangesWithNewColumns reports whether a column that is added to one of the view's relations may change its meaning.
func (v *View) ChangesWithNewColumns() (bool, error) {
	statement, err := v.Query()
	if err != nil {
		return false, err
	}
	return syntax.Contains(statement, func(node *pg_query.Node) bool {
		return node.GetAStar() != nil || node.GetJoinExpr().GetIsNatural()
	}), nil
}
