package chunk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/lock"
)

// survey is how a table is stored.
type survey struct {
	// HasCtid is false under column grants, which hide ctid.
	HasCtid bool
	// Members are the table and its partitions of all levels.
	Members []*member
	// FullDensity is the number of rows that would fill a page, by the widths of the columns.
	FullDensity float64

	// leaves are the members that have pages, and may have rows of the regions.
	leaves []*member
}

type member struct {
	// Parent is 0 for the table itself.
	OID, Parent  uint32
	Schema, Name string
	// Unprunable is set if the constraints of its partitions cannot be used.
	Unprunable bool
	Mark       string
	Pages      int64
	// Density is its rows for each page by the statistics, or 0 if there are none.
	Density float64
}

// unprunableQuery finds a partition key that is hashed, or for which a constraint would name what the user has made:
// the role may not be allowed to, and must not run the user's functions. An enum is common enough for a closer look.
//
// It also finds a key with another collation than its column's. The constraint may be printed without that, and would
// then rule out rows of its own partition.
const unprunableQuery = `SELECT FROM pg_partitioned_table WHERE partrelid = member AND (partstrat = 'h'
	OR EXISTS (SELECT FROM unnest(partattrs::int2[], partcollation::oid[]) parts (number, collated)
		LEFT JOIN pg_attribute ON attrelid = member AND attnum = number WHERE collated <> coalesce(attcollation, 0))
	OR EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = member AND objsubid = 0
		AND refclassid = ANY ('{pg_proc, pg_operator, pg_opclass, pg_collation, pg_type}'::regclass[]))
	OR EXISTS (SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
		WHERE attrelid = member AND attnum = ANY (partattrs::int2[]) AND typnamespace <> 'pg_catalog'::regnamespace
			AND NOT (typtype = 'e' AND has_schema_privilege(typnamespace, 'USAGE'))))`

// surveyQuery takes the table's OID and its lock.Family. A row has a header of 28 bytes, and a value of varying width
// is taken to be short, since too many rows for each page only make the chunks small.
const surveyQuery = `SELECT json_build_object(
	'hasCtid', has_table_privilege(%[1]d::oid, 'SELECT'),
	'fullDensity', (
		SELECT current_setting('block_size')::float8 / (28 + sum(CASE WHEN attlen > 0 THEN attlen ELSE 8 END))
		FROM pg_attribute WHERE attrelid = %[1]d AND attnum > 0 AND NOT attisdropped),
	'members', json_agg(json_build_object(
		'oid', member::int8, 'schema', nspname, 'name', relname, 'mark', ` + markSQL + `, 'pages', pages,
		'parent', (SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = member AND member <> %[1]d),
		'unprunable', EXISTS (` + unprunableQuery + `),
		'density', CASE WHEN reltuples > 0 AND relpages > 0 THEN reltuples / relpages END) ORDER BY member))
	FROM (%[2]s) family JOIN pg_class c ON c.oid = member JOIN pg_namespace n ON n.oid = relnamespace,
		LATERAL (SELECT pg_relation_size(member) / current_setting('block_size')::int) size (pages)`

func (r *reader) survey(ctx context.Context, regions []source.Region) (*survey, error) {
	table := r.table.Now
	inRegions, err := regionsCondition(table, regions)
	if err != nil {
		return nil, err
	}
	found := &survey{}
	a := r.where("", allOf(inRegions))
	if err := r.ask(ctx, a, found, fmt.Sprintf(surveyQuery, table.OID, lock.Family(table.OID))); err != nil {
		return nil, err
	}
	for _, m := range found.Members {
		m.Density = cmp.Or(m.Density, found.FullDensity)
		if m.Pages > 0 {
			found.leaves = append(found.leaves, m)
		}
	}
	if !table.Partitioned || len(regions) == 0 {
		return found, nil
	}
	scanned, err := r.scannedTables(ctx, a)
	isPruned := func(m *member) bool { return !scanned[[2]string{m.Schema, m.Name}] }
	found.leaves = slices.DeleteFunc(found.leaves, isPruned)
	return found, err
}

// planNode is a part of what EXPLAIN prints.
type planNode struct {
	Schema string
	Name   string `json:"Relation Name"`
	Plans  []planNode
}

// scannedTables has Postgres prune the partitions, and returns the schema and name of those that are left.
func (r *reader) scannedTables(ctx context.Context, a access) (map[[2]string]bool, error) {
	var plans []struct{ Plan planNode }
	err := r.read(ctx, a, func(ctx context.Context, conn *client.Conn, from string) error {
		return conn.Query(ctx, &plans, "EXPLAIN (VERBOSE, COSTS off, FORMAT json) SELECT "+from+"; COMMIT")
	})
	if err != nil {
		return nil, err
	}
	if len(plans) != 1 {
		return nil, client.ErrProtocol
	}
	scanned := map[[2]string]bool{}
	for nodes := []planNode{plans[0].Plan}; len(nodes) > 0; nodes = nodes[1:] {
		scanned[[2]string{nodes[0].Schema, nodes[0].Name}] = true
		nodes = append(nodes, nodes[0].Plans...)
	}
	return scanned, nil
}

func (s *survey) pages() (pages int64) {
	for _, leaf := range s.leaves {
		pages += leaf.Pages
	}
	return pages
}

func (s *survey) rows() (rows int64) {
	for _, leaf := range s.leaves {
		rows += int64(float64(leaf.Pages)*leaf.Density + 0.5)
	}
	return rows
}

func (s *survey) largestLeaf() *member {
	return slices.MaxFunc(s.leaves, func(a, b *member) int { return cmp.Compare(a.Pages, b.Pages) })
}

// pageRanges end at the pages that there are now. Any row beyond those is newer than the plan, and so is streamed.
func (s *survey) pageRanges() []*pageRange {
	byOID := map[uint32]*member{}
	for _, m := range s.Members {
		byOID[m.OID] = m
	}
	var ranges []*pageRange
	byNode := map[uint32]*pageRange{}
	for _, leaf := range s.leaves {
		node := leaf.OID
		lineage := []uint32{leaf.OID}
		for above := byOID[leaf.Parent]; above != nil; above = byOID[above.Parent] {
			if above.Unprunable {
				node = above.OID
			}
			lineage = append(lineage, above.OID)
		}
		if byNode[node] == nil {
			byNode[node] = &pageRange{Node: node}
			ranges = append(ranges, byNode[node])
		}
		pages := byNode[node]
		pages.Members = append(pages.Members, lineage...)
		pages.End = max(pages.End, leaf.Pages)
		pages.Density += leaf.Density
	}
	for _, pages := range ranges {
		slices.Sort(pages.Members)
		pages.Members = slices.Compact(pages.Members)
		var marks []string
		for _, oid := range pages.Members {
			marks = append(marks, byOID[oid].Mark)
		}
		pages.Stamp = strings.Join(marks, " ")
	}
	return ranges
}
