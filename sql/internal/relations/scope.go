package relations

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"slices"
	"strconv"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
)

// registeredSchema has the relations from Register. Nobody can write its name in SQL.
const registeredSchema = "\x00lent"

// IsSystemSchema reports whether users can make nothing in a schema.
func IsSystemSchema(schema string) bool {
	return strings.HasPrefix(schema, "pg_") || schema == "information_schema" || schema == "serac"
}

// System is the system catalogs. Each method returns nil for a name that they do not have.
type System interface {
	Table(ctx context.Context, schema, name string) (*query.Relation, error)
	Function(ctx context.Context, name string) (*query.Function, error)
}

// Scope is what one statement sees. It implements query.Scope.
type Scope struct {
	*Transaction
	// System must be set before use.
	System System
	// Role is current_user.
	Role access.ID
	// Path has the schemas in which a name is looked for, after pg_catalog.
	Path []string
	// Version, if set, gives what is read in place of a table's latest commit.
	Version  func(context.Context, *Relation) (*Relation, error)
	settings func(name string) (string, bool)

	// registered are the relations from Register, each named by its index.
	registered []*query.Relation
	// uses are the names in the statement itself, and read also has those in its views.
	uses []Use
	read map[iceberg.Name]*Relation
	// frozen are the uses that stay as they are, whatever the statement goes on to create.
	frozen []Use
	// pinned is a version that is read in place of its table's latest, or nil.
	pinned   *Relation
	warnings []*pgerror.Error
}

// NewScope starts a statement. It drops from the search path the schemas that the role may not use.
func (t *Transaction) NewScope(role access.ID, path []string, settings func(name string) (string, bool)) *Scope {
	s := &Scope{Transaction: t, Role: role, settings: settings, read: map[iceberg.Name]*Relation{}}
	s.Path = slices.DeleteFunc(path, func(schema string) bool { return s.CheckUsage(schema) != nil })
	return s
}

// Setting implements query.Scope.
func (s *Scope) Setting(name string) (string, bool) {
	if name != "current_schema" {
		return s.settings(name)
	}
	if i := slices.IndexFunc(s.Path, s.HasSchema); i >= 0 {
		return s.Path[i], true
	}
	return "", false
}

// Resolve finds the relation that a name stands for. The schema is "" for a name that has none.
func (s *Scope) Resolve(schema, table string) (name iceberg.Name, found bool) {
	if name, found := findUse(s.frozen, schema, table); found {
		return name, true
	}
	path := s.Path
	if schema != "" {
		path = []string{schema}
	}
	for _, namespace := range path {
		name = iceberg.Name{Namespace: namespace, Table: table}
		if s.Has(name) {
			return name, true
		}
	}
	return name, false
}

// Table implements query.Scope.
func (s *Scope) Table(ctx context.Context, schema, table string) (*query.Relation, error) {
	if number, err := strconv.Atoi(table); err == nil && schema == registeredSchema {
		return s.registered[number], nil
	}
	if r, err := s.System.Table(ctx, schema, table); r != nil || err != nil {
		return s.hideConnectionStrings(r, s.Role), err
	}
	if err := s.CheckUsage(schema); err != nil {
		return nil, err
	}
	name, found := s.Resolve(schema, table)
	if !found {
		return nil, nil
	}
	use := Use{WrittenSchema: schema, WrittenName: table, Schema: name.Namespace, Name: name.Table}
	if !slices.Contains(s.uses, use) {
		s.uses = append(s.uses, use)
	}
	return s.openWithChildren(ctx, name, s.Role)
}

// Function implements query.Scope.
func (s *Scope) Function(ctx context.Context, name string) (*query.Function, error) {
	return s.System.Function(ctx, name)
}

// open returns a relation in the form that a query reads. The query fails unless the role reader may select from it.
func (s *Scope) open(ctx context.Context, name iceberg.Name, reader access.ID) (*query.Relation, error) {
	r, err := s.Relation(ctx, name)
	if r == nil {
		return nil, err
	}
	if s.pinned != nil && s.pinned.Name == name {
		r = s.pinned
	} else if s.Version != nil && r.View == nil {
		if r, err = s.Version(ctx, r); err != nil {
			return nil, err
		}
	}
	s.read[name] = r
	opened := &query.Relation{Name: r.Name, Columns: r.Columns, Iceberg: r.Iceberg, Heap: r.Heap, Pending: r.pending}
	opened.Adjustments = s.adjustmentsOf(r)
	opened.Authorize = func([]string) error {
		return cmp.Or(s.Access().Check(reader, access.Select, r.Object(), r.Kind(), r.Name.Table), s.CheckHere(r))
	}
	if r.View != nil && r.View.Parent == nil {
		// A view runs as the role that owned it while it had this text. A later owner has never seen the text, and
		// a view that has been dropped since would count as the superuser's.
		owner := s.Privileges.OwnerAtSnapshot(r.Object())
		opened.View = &query.ViewQuery{Scope: viewScope{s, r.View, owner}, Renames: r.View.Renames}
		opened.View.Query, err = r.View.Query()
	}
	return opened, err
}

// OpenUnchecked returns a table for a statement's own use, such as testing a key, which needs no SELECT privilege.
func (s *Scope) OpenUnchecked(ctx context.Context, name iceberg.Name) (*query.Relation, error) {
	opened, err := s.open(ctx, name, s.Role)
	if opened != nil {
		opened.Authorize = nil
		err = cmp.Or(err, s.CheckHere(s.read[name]))
	}
	return opened, err
}

// Register returns a name under which this statement can read a relation that is not in the catalog.
func (s *Scope) Register(r *query.Relation) *pg_query.RangeVar {
	s.registered = append(s.registered, r)
	return &pg_query.RangeVar{Schemaname: registeredSchema, Relname: strconv.Itoa(len(s.registered) - 1), Location: -1}
}

// Uses returns the names that have been looked up.
func (s *Scope) Uses() []Use { return slices.Clone(s.uses) }

// FreezeNames keeps the names that have been looked up from standing for a relation that the statement creates later.
func (s *Scope) FreezeNames() { s.frozen = s.Uses() }

// Pin has the rest of the statement read one version of a table.
func (s *Scope) Pin(version *Relation) { s.pinned = version }

// Opened returns the relations that the statement reads, directly or through views.
func (s *Scope) Opened() map[iceberg.Name]*Relation { return s.read }

// StoredColumns implements query.Replicas.
func (s *Scope) StoredColumns(ctx context.Context) iter.Seq2[[]row.Column, error] {
	return func(yield func([]row.Column, error) bool) {
		for _, name := range s.Names() {
			if IsSystemSchema(name.Namespace) {
				continue
			}
			r, err := s.Relation(ctx, name)
			switch {
			case IsLost(err):
			case err != nil:
				yield(nil, err)
				return
			case r != nil && r.View == nil && !yield(r.Columns, nil):
				return
			}
		}
	}
}

// CreateView adds a view, which the scope's role owns.
func (s *Scope) CreateView(ctx context.Context, view *Relation) error {
	view.ID = rand.Text()
	s.RequireCreate(view.Name.Namespace)
	s.Privileges.SetOwner(view.Object(), s.Role)
	return s.Set(ctx, view.Name, view)
}

// CreateTable makes an empty table without constraints, which the scope's role owns. It is a heap if inIceberg is nil.
func (s *Scope) CreateTable(
	ctx context.Context, name iceberg.Name, columns []row.Column, inIceberg *iceberg.Options,
) (*Relation, error) {
	table, err := s.createTable(ctx, name, columns, inIceberg)
	if err != nil {
		return nil, err
	}
	s.RequireCreate(name.Namespace)
	s.Privileges.SetOwner(table.Object(), s.Role)
	return table, nil
}
