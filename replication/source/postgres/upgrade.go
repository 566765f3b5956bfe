package postgres

import (
	"context"
	"fmt"
	"slices"

	"serac/replication/source"
)

// heirQuery takes the slot and some tables' OIDs.
//
// pg_upgrade rewrites the rows that pg_class has for the catalogs themselves, with a transaction id that goes on from
// the old cluster's. In any other cluster initdb wrote them, before any table.
const heirQuery = `SELECT json_build_object(
	'upgradedBy', (SELECT xmin::text::int8 FROM pg_class WHERE oid = 'pg_am'::regclass),
	'wasRead', EXISTS (SELECT FROM pg_stat_replication_slots WHERE slot_name = %s AND total_txns > 0),
	'tables', (SELECT json_object_agg(c.oid, nspname || '.' || relname)
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY (%s)))`

// heir is what tells whether a cluster was made from the subscription's by pg_upgrade.
type heir struct {
	UpgradedBy uint32
	// WasRead is set if somebody has taken changes from the slot in this cluster.
	WasRead bool
	Tables  map[uint32]string
}

// SlotOrigin implements source.Upgradable. From Postgres 17 on, pg_upgrade carries logical slots to a cluster with
// another system identifier. But a slot of that name in another cluster may as well be somebody else's.
func (p *Publisher) SlotOrigin(ctx context.Context, from source.Checkpoint, tables []source.Table) (string, error) {
	known, err := fingerprintsOf(tables)
	if err != nil {
		return "", err
	}
	conn, err := p.connect(ctx, walsender)
	if err != nil {
		return "", err
	}
	defer conn.close(ctx)
	now, _, err := identify(ctx, conn)
	if err != nil || now.sameSystem(from.Origin) {
		return from.Origin, err
	}
	slot, err := p.readSlot(ctx, conn)
	if err != nil || slot == nil {
		return from.Origin, err
	}
	var cluster heir
	if err := conn.query(ctx, &cluster, fmt.Sprintf(heirQuery, quoteText(p.config.Slot), oidArray(oidsOf(known)))); err != nil {
		return "", err
	}
	if cluster.hasCarried(slot, from.Position, known) {
		return now.String(), nil
	}
	return from.Origin, nil
}

// hasCarried needs all signs: pg_upgrade keeps the tables' OIDs, and goes on with the old cluster's WAL and transaction ids.
func (h heir) hasCarried(slot *slotState, position source.Position, known []*fingerprint) bool {
	confirmed, err := parsePosition(slot.Confirmed)
	if err != nil || confirmed < position || !slot.Usable || slot.Active || h.WasRead {
		return false
	}
	return slices.ContainsFunc(known, func(f *fingerprint) bool {
		return h.Tables[f.OID] == f.label() && precedes(f.Version, h.UpgradedBy)
	})
}

// HasSlot implements source.Upgradable.
func (p *Publisher) HasSlot(ctx context.Context) (exists bool, err error) {
	err = p.once(ctx, ordinary, func(conn *connection) error {
		slot, err := p.readSlot(ctx, conn)
		exists = slot != nil
		return err
	})
	return exists, err
}
