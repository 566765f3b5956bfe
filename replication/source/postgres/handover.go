package postgres

import (
	"context"
	"encoding/json"
	"slices"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/wal"
)

// Handover implements source.Filtering.
//
// A publication says nothing about WAL that is older than itself: Postgres 18 then leaves out the changes, and
// earlier releases fail for ever. So one that is added counts only from the moment at which it was seen here.
func (p *Publisher) Handover(
	ctx context.Context, earlier []string, tables []source.Table,
) (handover source.Handover, err error) {
	known, err := fingerprint.Decode(tables)
	if err != nil {
		return handover, err
	}
	conn, err := p.dialer.Connect(ctx, client.Ordinary)
	if err != nil {
		return handover, err
	}
	defer conn.Close(ctx)
	reader := catalog.Reader{Conn: conn, Publications: p.config.Publications}
	handover.Publications, err = reader.ExistingPublications(ctx)
	if err != nil {
		return handover, err
	}
	byOID := map[uint32]catalog.Relation{}
	handover.Carry = func(table source.Table) (source.Table, error) { return carry(table, byOID) }
	isAdded := func(name string) bool { return !slices.Contains(earlier, name) }
	if !slices.ContainsFunc(handover.Publications, isAdded) {
		return handover, nil
	}
	now, err := reader.Tables(ctx, fingerprint.OIDs(known))
	if err != nil {
		return handover, err
	}
	for _, r := range now.Relations {
		byOID[r.OID] = r
	}
	handover.At, err = wal.Flushed(ctx, conn)
	return handover, err
}

// carry gives a table's fingerprint the routes of the new publications, if those send the same rows and columns.
func carry(table source.Table, byOID map[uint32]catalog.Relation) (source.Table, error) {
	var stored fingerprint.Table
	err := json.Unmarshal(table.Fingerprint, &stored)
	if err != nil {
		return table, err
	}
	now := byOID[stored.OID]
	isSameColumn := func(a catalog.Attribute, c fingerprint.Column) bool { return a.Number == c.Number }
	if !now.Routes.SendSameRows(stored.Routes) ||
		!slices.EqualFunc(now.PublishedAttributes(), stored.Columns, isSameColumn) {
		return table, nil
	}
	stored.Routes = now.Routes
	table.Partial = table.Partial || now.Routes.ArePartial()
	table.Fingerprint, err = json.Marshal(stored)
	return table, err
}
