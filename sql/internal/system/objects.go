package system

import (
	"hash/fnv"
	"math"
	"slices"
	"strings"

	"serac/iceberg"
	"serac/internal/row"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
)

// The values of relkind. The last is for a function that is read as a relation.
const (
	kindTable    = "r"
	kindView     = "v"
	kindIndex    = "i"
	kindFunction = "f"
)

// The values of contype.
const (
	primaryKey = "p"
	uniqueKey  = "u"
	notNull    = "n"
)

// objects is everything that has an OID. It does not change once it is loaded, so queries' threads may read it.
type objects struct {
	oids
	database string
	access   *access.State
	// role is current_user.
	role access.ID
	// path has the schemas of search_path that exist, after pg_catalog.
	path []string
	// pathNamesCatalog is set if search_path has pg_catalog itself.
	pathNamesCatalog bool
	schemas          map[string]int64

	classes     []*class
	types       []*dataType
	constraints []*constraint
	collations  []collation
	// procedureOIDs has the functions that pg_type names.
	procedureOIDs map[string]int64

	classByName map[iceberg.Name]*class
	typeByName  map[iceberg.Name]*dataType
	// byOID has classes, types and constraints.
	byOID map[int64]any
}

// class is a table, a view, or the index that Postgres would have for a key.
type class struct {
	oid        int64
	name       iceberg.Name
	kind       string
	attributes []attribute
	// stored is nil for an index and for a system relation.
	stored     *relations.Relation
	definition string
	keys       []*constraint
	// key is set for an index.
	key *constraint
}

type attribute struct {
	name       string
	dataType   *dataType
	modifier   int64
	notNull    bool
	defaultSQL string
	defaultOID int64
	// collation is nil if it is that of the type.
	collation *collation
	// hasOwnCollation is set unless that is the default of the source's database.
	hasOwnCollation bool
}

type constraint struct {
	oid     int64
	name    string
	kind    string
	table   *class
	index   *class
	columns []int64
}

func (c *class) rowColumns() (columns []row.Column) {
	for _, a := range c.attributes {
		columns = append(columns, row.Column{
			Name: a.name,
			Postgres: row.PostgresType{
				Name:     a.dataType.spelled,
				OID:      uint32(a.dataType.oid),
				Modifier: int32(a.modifier),
			},
		})
	}
	return columns
}

func (k *constraint) attributes() (attributes []attribute) {
	for _, number := range k.columns {
		attributes = append(attributes, k.table.attributes[number-1])
	}
	return attributes
}

func (k *constraint) columnList() string {
	var names []string
	for _, a := range k.attributes() {
		names = append(names, query.QuoteName(a.name))
	}
	return strings.Join(names, ", ")
}

func (k *constraint) definition() string {
	if k.kind == notNull {
		return "NOT NULL " + k.columnList()
	}
	return choose(k.kind == primaryKey, "PRIMARY KEY (", "UNIQUE (") + k.columnList() + ")"
}

// indexDefinition is that of a B-tree, since psql and drivers know keys by no other.
func (k *constraint) indexDefinition(table string) string {
	return "CREATE UNIQUE INDEX " + query.QuoteName(k.name) + " ON " + table + " USING btree (" + k.columnList() + ")"
}

// size returns -1 rows and no bytes for a relation whose size is not recorded.
func (c *class) size() (rows int64, bytes any) {
	switch {
	case c.stored == nil || c.stored.View != nil:
		return -1, int64(0)
	case c.stored.Iceberg == nil:
		return -1, nil
	}
	totals := c.stored.Iceberg.Totals()
	return totals.Rows, totals.Bytes
}

// oids hands out OIDs that fit a signed integer. Of two names with one hash, the later gets the next free number.
type oids map[int64]bool

func (taken oids) assign(name ...string) int64 {
	hash := fnv.New64a()
	for _, part := range name {
		_, _ = hash.Write(append([]byte(part), 0)) // a hash never fails
	}
	for number := hash.Sum64(); ; number++ {
		if oid := firstUserOID + int64(number%uint64(math.MaxInt32-firstUserOID)); !taken[oid] {
			taken[oid] = true
			return oid
		}
	}
}

// options is pg_class.reloptions.
func (c *class) options() any {
	if c.stored == nil || c.stored.Iceberg == nil || c.kind != kindTable {
		return nil
	}
	options := c.stored.Iceberg.Options()
	return choose[any](options == nil, nil, list(options))
}

func (o *objects) ofKind(kind string) []*class {
	return slices.DeleteFunc(slices.Clone(o.classes), func(class *class) bool { return class.kind != kind })
}
