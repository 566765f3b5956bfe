package postgres

import (
	"context"
	"fmt"
	"slices"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/source"
)

// isBareRoot reports whether the table is partitioned and published, while its partitions' changes come under their own names.
func (r relation) isBareRoot() bool { return r.Partitioned && r.Covered && len(r.Places) == 0 }

// suggestRoots tells of the partitioned tables that only Serac's own queries can read as a whole.
func suggestRoots(relations []relation) (findings []source.Finding) {
	partitions := map[uint32]bool{}
	for _, r := range relations {
		for oid := range r.Partitions {
			partitions[oid] = partitions[oid] || r.isBareRoot()
		}
	}
	for _, r := range relations {
		if !r.isBareRoot() || partitions[r.OID] {
			continue
		}
		label := r.Schema + "." + r.Name
		report := pgerror.New(pgerror.SuccessfulCompletion, "each partition of table %q gets an Iceberg table of its own", label).
			WithDetail("Queries on Serac can read them as one, and other engines cannot.").
			WithHint("For one Iceberg table, subscribe to a publication WITH (publish_via_partition_root = true).")
		findings = append(findings, source.Finding{Object: label, Report: report})
	}
	return findings
}

// edge is a row of pg_inherits.
type edge struct {
	Parent, Child uint32
	Schema, Name  string
	Partitioned   bool
}

// edgesQuery leaves out the children that a query of another session would not read.
const edgesQuery = `
WITH RECURSIVE edge (parent, child) AS (
	SELECT inhparent, inhrelid FROM pg_inherits WHERE inhparent = ANY (%s) AND NOT inhdetachpending
	UNION
	SELECT inhparent, inhrelid FROM edge JOIN pg_inherits ON inhparent = child WHERE NOT inhdetachpending
)
SELECT json_agg(json_build_object('parent', parent::int8, 'child', child::int8, 'schema', nspname, 'name', relname, 'partitioned', relkind = 'p')
	ORDER BY child)
FROM edge JOIN pg_class c ON c.oid = child JOIN pg_namespace n ON n.oid = relnamespace WHERE relpersistence <> 't'`

// readParents finds the published tables whose queries read other tables too.
func readParents(ctx context.Context, conn *connection, read catalogs) (parents []source.Parent, _ error) {
	published := map[uint32]relation{}
	var candidates []relation
	var oids []uint32
	for _, r := range read.relations {
		if len(r.Places) > 0 {
			published[r.OID] = r
		}
		if r.isBareRoot() || len(r.Places) > 0 && !r.Partitioned {
			candidates = append(candidates, r)
			oids = append(oids, r.OID)
		}
	}
	var edges []edge
	if err := conn.query(ctx, &edges, fmt.Sprintf(edgesQuery, oidArray(oids))); err != nil {
		return nil, err
	}
	byParent := map[uint32][]edge{}
	for _, e := range edges {
		byParent[e.Parent] = append(byParent[e.Parent], e)
	}
	for _, r := range candidates {
		if !r.Partitioned && byParent[r.OID] == nil {
			continue
		}
		table, err := newFingerprint(r, read.types).describe(nil)
		if err != nil {
			return nil, err
		}
		// Nothing else of the table matters to a parent, and so must not make two reviews differ.
		table = source.Table{ID: table.ID, Schema: table.Schema, Name: table.Name, Columns: table.Columns}
		if r.Partitioned {
			table.Columns = sentByPartitions(table.Columns, r, published)
		}
		parents = append(parents, source.Parent{Table: table, Partitioned: r.Partitioned, Children: descendants(r.OID, byParent, published)})
	}
	return parents, nil
}

// sentByPartitions leaves out the columns of a root that no published partition sends, such as generated ones.
func sentByPartitions(columns []row.Column, root relation, published map[uint32]relation) []row.Column {
	sent := map[string]bool{}
	for oid := range root.Partitions {
		for _, a := range published[oid].published() {
			sent[a.Name] = true
		}
	}
	if len(sent) == 0 {
		return columns
	}
	return slices.DeleteFunc(columns, func(c row.Column) bool { return !sent[c.Name] })
}

// descendants lists each table once, even if it inherits along two ways. One that is published as a root stands for its partitions.
func descendants(parent uint32, byParent map[uint32][]edge, published map[uint32]relation) (children []source.Child) {
	seen := map[uint32]bool{}
	queue := slices.Clone(byParent[parent])
	for i := 0; i < len(queue); i++ {
		e := queue[i]
		if seen[e.Child] {
			continue
		}
		seen[e.Child] = true
		isRoot := published[e.Child].Partitioned
		if isRoot || !e.Partitioned {
			children = append(children, source.Child{Schema: e.Schema, Name: e.Name})
		}
		if !isRoot {
			queue = append(queue, byParent[e.Child]...)
		}
	}
	return children
}
