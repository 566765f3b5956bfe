package catalog

import (
	"slices"
	"strings"
)

// Relation is what the publisher's catalogs say of a table.
type Relation struct {
	OID           uint32
	Schema, Name  string
	Partitioned   bool
	Logged        bool
	FullIdentity  bool
	HasPrimaryKey bool
	Storage
	// FreshToast is set if its TOAST table still has its first file, which TRUNCATE and VACUUM FULL would replace.
	FreshToast bool
	// Version is the xmin of its row in pg_class.
	Version     uint32
	RowSecurity bool
	// Writable is set if row security holds for the role, and the role may also change the table.
	Writable     bool
	SchemaUsable bool
	Attributes   []Attribute
	// LastNumber is the highest number that an attribute has had.
	LastNumber int
	// Key holds the attribute numbers of the replica identity's index, or under FULL of the primary key.
	Key        []int
	Deferrable bool
	// Constraint is the OID of the key's constraint, if it has one.
	Constraint uint32
	// Routes are those by which its changes arrive under its own name.
	Routes Routes
	// Partitions are those of all levels.
	Partitions map[uint32]Partition
	Places     map[uint32]Place
	// Missing has, by a new column's name and then by the table or leaf, the text of the value that older rows show.
	// It is in the database's encoding.
	Missing map[string]map[uint32][]byte

	// covered is set if a publication has it, even if its changes arrive under the names of its partitions.
	covered bool
	// memberOf names the publications for which pg_publication_tables should list it.
	memberOf []string
}

// Storage is a table's relfilenode and the OID of its TOAST table. It is part of a stored fingerprint.
type Storage struct {
	File  uint32 `json:"file"`
	Toast uint32 `json:"toast"`
}

// Attribute is a row of pg_attribute.
type Attribute struct {
	Number     int
	Name       string
	Type       uint32
	Modifier   int32
	Dimensions int
	TypeName   string
	// Collation is 0 for a type that has none.
	Collation uint32
	// Generated is "s" for a stored column, "v" for a virtual one, and otherwise "".
	Generated string
	Readable  bool
	// HasMissing is set if the rows that are older than the column show a default that is not stored in them.
	HasMissing bool
	// HasDefault is set if it has a default, or is an identity or generated column.
	HasDefault bool
	// Version is the xmin of the row.
	Version uint32
}

// Label is the table's name for messages.
func (r Relation) Label() string { return r.Schema + "." + r.Name }

// IsPublished reports whether changes arrive under the table's own name.
func (r Relation) IsPublished() bool { return len(r.Routes) > 0 }

// IsPublishedByPartition reports whether the table is in a publication, while its changes arrive under the names of
// its partitions.
func (r Relation) IsPublishedByPartition() bool {
	return r.Partitioned && r.covered && !r.IsPublished()
}

// PublishedAttributes returns the attributes that the first route sends.
func (r Relation) PublishedAttributes() []Attribute {
	if !r.IsPublished() {
		return r.Attributes
	}
	return r.AttributesOn(r.Routes[0])
}

// AttributesOn returns the attributes that a route sends.
func (r Relation) AttributesOn(route Route) []Attribute {
	return slices.DeleteFunc(slices.Clone(r.Attributes), func(a Attribute) bool {
		if len(route.Columns) > 0 {
			return !slices.Contains(route.Columns, a.Number)
		}
		return a.Generated != "" && (a.Generated != "s" || !route.Generated)
	})
}

// resolveRoutes narrows all the routes that the catalogs give to those that Postgres uses.
func (r *Relation) resolveRoutes() {
	byPublication := map[string]Routes{}
	for _, route := range r.Routes {
		byPublication[route.Publication] = append(byPublication[route.Publication], route)
	}
	// pg_publication_tables looks at each publication by itself.
	for publication, routes := range byPublication {
		if len(r.effective(routes)) > 0 {
			r.memberOf = append(r.memberOf, publication)
		}
	}
	r.covered = len(r.Routes) > 0 && !r.Routes.leadToRoot()
	r.Routes = r.effective(r.Routes)
}

// effective returns those of some routes by which changes arrive under the table's own name.
func (r Relation) effective(routes Routes) Routes {
	if !r.Logged || routes.leadToRoot() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(routes), func(route Route) bool {
		// A partition's own entry in a publication overrides that of its parent.
		hasOwnEntry := routes.any(func(own Route) bool {
			return own.Publication == route.Publication && own.Entry != 0
		})
		overridden := route.Inherited && strings.HasPrefix(route.Through, "table ") && hasOwnEntry
		return r.Partitioned && !route.ViaRoot || overridden
	})
}
