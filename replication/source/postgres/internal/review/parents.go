package review

import (
	"context"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
)

// ReadParents finds the published tables whose queries read other tables too.
func ReadParents(ctx context.Context, conn *client.Conn, now catalog.Catalog) ([]source.Parent, error) {
	published := map[uint32]catalog.Relation{}
	var candidates []catalog.Relation
	var oids []uint32
	for _, r := range now.Relations {
		if r.IsPublished() {
			published[r.OID] = r
		}
		if r.IsPublishedByPartition() || r.IsPublished() && !r.Partitioned {
			candidates = append(candidates, r)
			oids = append(oids, r.OID)
		}
	}
	children, err := catalog.ReadChildren(ctx, conn, oids)
	if err != nil {
		return nil, err
	}
	var parents []source.Parent
	for _, r := range candidates {
		if !r.Partitioned && children[r.OID] == nil {
			continue
		}
		table, err := fingerprint.New(r, now.Types).Describe(nil)
		if err != nil {
			return nil, err
		}
		// Nothing else of the table matters to a parent, and so must not make two reviews differ.
		table = source.Table{ID: table.ID, Schema: table.Schema, Name: table.Name, Columns: table.Columns}
		if r.Partitioned {
			table.Columns = sentByPartitions(table.Columns, r, published)
		}
		parents = append(parents, source.Parent{
			Table:       table,
			Partitioned: r.Partitioned,
			Children:    descendants(r.OID, children, published),
		})
	}
	return parents, nil
}

// sentByPartitions leaves out the columns of a root that no published partition sends, such as generated ones.
func sentByPartitions(columns []row.Column, root catalog.Relation, published map[uint32]catalog.Relation) []row.Column {
	sent := map[string]bool{}
	for oid := range root.Partitions {
		for _, a := range published[oid].PublishedAttributes() {
			sent[a.Name] = true
		}
	}
	if len(sent) == 0 {
		return columns
	}
	return slices.DeleteFunc(columns, func(c row.Column) bool { return !sent[c.Name] })
}

// descendants lists each table once, even if it inherits along two paths. One that is published as a root stands for
// its partitions.
func descendants(
	parent uint32, children map[uint32][]catalog.Child, published map[uint32]catalog.Relation,
) []source.Child {
	var found []source.Child
	seen := map[uint32]bool{}
	queue := slices.Clone(children[parent])
	for i := 0; i < len(queue); i++ {
		child := queue[i]
		if seen[child.OID] {
			continue
		}
		seen[child.OID] = true
		isRoot := published[child.OID].Partitioned
		if isRoot || !child.Partitioned {
			found = append(found, source.Child{Schema: child.Schema, Name: child.Name})
		}
		if !isRoot {
			queue = append(queue, children[child.OID]...)
		}
	}
	return found
}
