package postgres

import (
	"context"
	"encoding/json"
	"slices"

	"serac/replication/source"
)

// Handover implements source.Filtering.
//
// A publication says nothing about WAL that is older than itself: Postgres 18 then leaves out the changes, and
// earlier releases fail for ever. So one that is added counts only from the moment at which it was seen here.
func (p *Publisher) Handover(ctx context.Context, earlier []string, tables []source.Table) (handover source.Handover, err error) {
	fingerprints, err := fingerprintsOf(tables)
	if err != nil {
		return handover, err
	}
	var read catalogs
	err = p.once(ctx, ordinary, func(conn *connection) (err error) {
		var names []string
		if err := conn.query(ctx, &names, publicationsQuery); err != nil {
			return err
		}
		handover.Publications = p.existing(names)
		if !slices.ContainsFunc(handover.Publications, func(name string) bool { return !slices.Contains(earlier, name) }) {
			return nil
		}
		if read, err = p.readCatalogs(ctx, conn, selectOIDs(oidsOf(fingerprints))); err == nil {
			handover.At, err = conn.position(ctx, flushedLSN)
		}
		return err
	})
	byOID := map[uint32]relation{}
	for _, r := range read.relations {
		byOID[r.OID] = r
	}
	handover.Carry = func(table source.Table) (_ source.Table, err error) {
		var f fingerprint
		if err := json.Unmarshal(table.Fingerprint, &f); err != nil {
			return table, err
		}
		if now := byOID[f.OID]; now.Places.rows() == f.Places.rows() && slices.EqualFunc(now.published(), f.Columns, func(a attribute, c column) bool { return a.Number == c.Number }) {
			f.Places, table.Partial = now.Places, table.Partial || now.Places.isPartial()
			table.Fingerprint, err = json.Marshal(f)
		}
		return table, err
	}
	return handover, err
}
