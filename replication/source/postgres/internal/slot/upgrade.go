package slot

import (
	"context"
	"fmt"
	"slices"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/wal"
)

// upgradeQuery collects the evidence of a pg_upgrade. Its format arguments are the slot and some tables' OIDs.
//
// pg_upgrade rewrites the rows that pg_class has for the catalogs themselves, with a transaction id that goes on from
// the old cluster's. In any other cluster initdb wrote them, before any table.
const upgradeQuery = `SELECT json_build_object(
	'upgradedBy', (SELECT xmin::text::int8 FROM pg_class WHERE oid = 'pg_am'::regclass),
	'wasRead', EXISTS (SELECT FROM pg_stat_replication_slots WHERE slot_name = %s AND total_txns > 0),
	'tables', (SELECT json_object_agg(c.oid, nspname || '.' || relname)
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY (%s)))`

// upgradeEvidence tells whether pg_upgrade has made a cluster from the subscription's.
type upgradeEvidence struct {
	// UpgradedBy is the transaction that last wrote the catalogs' own rows in pg_class.
	UpgradedBy uint32
	// WasRead is set if somebody has taken changes from the slot in this cluster.
	WasRead bool
	// Tables has the names that this cluster has for the OIDs of the subscription's tables.
	Tables map[uint32]string
}

// OriginAfterUpgrade returns the origin of the cluster that the connection leads to if pg_upgrade has carried the slot
// there, as it does from Postgres 17 on, and otherwise the checkpoint's own. The name proves nothing: a slot of that
// name in another cluster may as well be somebody else's.
func (s Slot) OriginAfterUpgrade(
	ctx context.Context, conn *client.Conn, from source.Checkpoint, tables []*fingerprint.Table,
) (string, error) {
	now, _, err := wal.Identify(ctx, conn)
	if err != nil || now.SameSystem(from.Origin) {
		return from.Origin, err
	}
	state, err := s.Read(ctx, conn)
	if err != nil || state == nil {
		return from.Origin, err
	}
	var evidence upgradeEvidence
	query := fmt.Sprintf(upgradeQuery, quote.Text(string(s)), quote.OIDs(fingerprint.OIDs(tables)))
	if err := conn.Query(ctx, &evidence, query); err != nil {
		return "", err
	}
	if evidence.showsCarried(state, from.Position, tables) {
		return now.Origin(), nil
	}
	return from.Origin, nil
}

// showsCarried reports whether pg_upgrade has carried the slot to this cluster. It demands every sign of pg_upgrade,
// which keeps the tables' OIDs, and goes on with the old cluster's WAL and transaction ids.
func (e upgradeEvidence) showsCarried(state *State, position source.Position, tables []*fingerprint.Table) bool {
	confirmed, err := wal.Parse(state.Confirmed)
	if err != nil || confirmed < position || !state.Usable || state.Active || e.WasRead {
		return false
	}
	return slices.ContainsFunc(tables, func(t *fingerprint.Table) bool {
		return e.Tables[t.OID] == t.Label() && wal.Precedes(t.Version, e.UpgradedBy)
	})
}
