package system

import (
	"maps"
	"slices"
	"strings"
	"sync"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/sql/internal/relations"
	"serac/sql/internal/settings"
)

const (
	defaultTablespaceOID int64 = 1663
	utf8Encoding         int64 = 6
	noLimit              int64 = -1
)

func (c *Catalog) namespaces() (records []record) {
	for _, name := range slices.Sorted(maps.Keys(c.schemas)) {
		acl := c.schemaACL(name)
		records = append(records, record{"oid": c.schemas[name], "nspname": name, "nspowner": int64(acl.Owner), "nspacl": c.aclItems(acl)})
	}
	return records
}

// databases has the one database, under the name by which the client reached it.
func (c *Catalog) databases() []record {
	return []record{{
		"oid": databaseOID, "datname": c.database, "datdba": superuserOID, "encoding": utf8Encoding, "datlocprovider": "b", "datallowconn": true,
		"datconnlimit": noLimit, "dattablespace": defaultTablespaceOID, "datcollate": "C", "datctype": "C", "datlocale": "C.UTF-8",
		"datacl": c.aclItems(c.access.ACL(relations.DatabaseObject)),
	}}
}

func (c *Catalog) tablespaces() []record {
	return []record{{"oid": defaultTablespaceOID, "spcname": "pg_default", "spcowner": superuserOID}}
}

func (c *Catalog) settings() (records []record) {
	for _, name := range settings.Names() {
		value, _ := c.scope.Setting(strings.ToLower(name))
		records = append(records, record{"name": name, "setting": value, "pending_restart": false})
	}
	return records
}

// keywordRows asks the parser which of its tokens are words. Some have _P after the word.
var keywordRows = sync.OnceValue(func() (records []record) {
	for _, token := range slices.Sorted(maps.Keys(pg_query.Token_value)) {
		word := strings.ToLower(strings.TrimSuffix(token, "_P"))
		if scanned, err := pg_query.Scan(word); err == nil && scanned.Tokens[0].Token.String() == token && scanned.Tokens[0].KeywordKind > 0 {
			records = append(records, record{"word": word, "catcode": string(" UCTR"[scanned.Tokens[0].KeywordKind])})
		}
	}
	return records
})

func (c *Catalog) keywords() []record { return keywordRows() }
