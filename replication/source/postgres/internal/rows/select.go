package rows

import (
	"fmt"
	"slices"

	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/quote"
)

// From is the FROM clause for a table's rows. Those of the tables that inherit from it are not its own.
func From(table *fingerprint.Table) string {
	if table.Partitioned {
		return "FROM " + quote.Name(table.Schema, table.Name)
	}
	return "FROM ONLY " + quote.Name(table.Schema, table.Name)
}

// filterQuery joins row filters with OR. It takes the OIDs of their entries in pg_publication_rel, and their number.
const filterQuery = `SELECT string_agg('(' || pg_get_expr(prqual, prrelid) || ')', ' OR ')
	FROM pg_publication_rel WHERE oid = ANY (%s) HAVING count(*) = %d`

// FilterQuery returns a query for the condition that the published rows meet. It finds none if a filter is gone.
func FilterQuery(table *fingerprint.Table) string {
	if table.Routes.SendAllRows() {
		return "SELECT 'true'"
	}
	var entries []uint32
	for _, route := range table.Routes {
		if !slices.Contains(entries, route.Entry) {
			entries = append(entries, route.Entry)
		}
	}
	return fmt.Sprintf(filterQuery, quote.OIDs(entries), len(entries))
}
