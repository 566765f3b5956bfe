package catalog

import (
	"context"
	"fmt"

	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/quote"
)

// Child is a row of pg_inherits: a partition, or a table that inherits.
type Child struct {
	Parent, OID  uint32
	Schema, Name string
	Partitioned  bool
}

// childrenQuery leaves out the children that a query of another session would not read.
const childrenQuery = `
WITH RECURSIVE edge (parent, child) AS (
	SELECT inhparent, inhrelid FROM pg_inherits WHERE inhparent = ANY (%s) AND NOT inhdetachpending
	UNION
	SELECT inhparent, inhrelid FROM edge JOIN pg_inherits ON inhparent = child WHERE NOT inhdetachpending
)
SELECT json_agg(json_build_object('parent', parent::int8, 'oid', child::int8, 'schema', nspname, 'name', relname,
	'partitioned', relkind = 'p') ORDER BY child)
FROM edge JOIN pg_class c ON c.oid = child JOIN pg_namespace n ON n.oid = relnamespace WHERE relpersistence <> 't'`

// ReadChildren returns the children of some tables, and theirs in turn, by the OID of the parent.
func ReadChildren(ctx context.Context, conn *client.Conn, parents []uint32) (map[uint32][]Child, error) {
	var children []Child
	if err := conn.Query(ctx, &children, fmt.Sprintf(childrenQuery, quote.OIDs(parents))); err != nil {
		return nil, err
	}
	byParent := map[uint32][]Child{}
	for _, child := range children {
		byParent[child.Parent] = append(byParent[child.Parent], child)
	}
	return byParent, nil
}
