package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"serac/replication/source/postgres/internal/quote"
)

// missingQuery takes the OIDs of tables and the names of columns. attmissingval is an array of one element, which
// array_to_string prints by its type's output function, as the stream does.
const missingQuery = `SELECT json_object_agg(attname, tables) FROM (
	SELECT attname, json_object_agg(attrelid, encode(textsend(array_to_string(attmissingval, '')), 'base64')) AS tables
	FROM pg_attribute WHERE attrelid = ANY (%s) AND attname IN (%s) AND atthasmissing GROUP BY attname) missing`

// readDefaults sets Missing for the columns that a known table has gained. Those of older columns are left on the
// server, since every recheck would read them again.
func (r Reader) readDefaults(ctx context.Context, table *Relation) error {
	known, isKnown := r.Known[table.OID]
	if !isKnown || known.LastNumber == 0 {
		return nil
	}
	var names []string
	for _, a := range table.Attributes {
		if a.Number > known.LastNumber && table.HasMissing(a) {
			names = append(names, a.Name)
		}
	}
	if names == nil {
		return nil
	}
	oids := append(slices.Collect(maps.Keys(table.Partitions)), table.OID)
	return r.Conn.Query(ctx, &table.Missing, fmt.Sprintf(missingQuery, quote.OIDs(oids), quote.Texts(names)))
}
