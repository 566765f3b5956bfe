package slot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/wal"
)

// SnapshotAction says what becomes of the snapshot at which a new slot starts.
type SnapshotAction string

// An exported snapshot can be used by other connections until the next command on the slot's own.
const (
	ExportSnapshot   SnapshotAction = "EXPORT_SNAPSHOT"
	NoExportSnapshot SnapshotAction = "NOEXPORT_SNAPSHOT"
)

// Temporary is a slot that ends with its connection.
type Temporary struct {
	name string
	// Position is where it starts, and Snapshot names the exported snapshot of that moment.
	Position source.Position
	Snapshot string
}

// From Postgres 18 on, a walsender that runs out of logical_decoding_work_mem discards a transaction that has aborted,
// and marks its subtransactions as streamed. While a slot is being made, pgoutput is not ready for the end of such a
// one, and the server crashes. So the session gets more memory for that, which it takes only if it needs it.
const (
	firstMajorToCrash   = 18
	raiseDecodingMemory = `SELECT set_config(name, greatest(setting::int, 256 * 1024)::text, false)
		FROM pg_settings WHERE name = 'logical_decoding_work_mem'`
)

// CreateTemporary waits for the publisher's running transactions, which can take long.
func CreateTemporary(ctx context.Context, conn *client.Conn, action SnapshotAction) (Temporary, error) {
	if conn.Major >= firstMajorToCrash {
		if _, err := conn.Exec(ctx, raiseDecodingMemory); err != nil {
			return Temporary{}, err
		}
	}
	name := "serac_" + strings.ToLower(rand.Text())
	result, err := conn.Exec(ctx, fmt.Sprintf("CREATE_REPLICATION_SLOT %s TEMPORARY LOGICAL pgoutput %s", name, action))
	if err != nil {
		return Temporary{}, explainShortage(err)
	}
	if len(result) < 3 {
		return Temporary{}, errors.New("the publisher did not describe the new slot")
	}
	position, err := wal.Parse(string(result[1]))
	return Temporary{name: name, Position: position, Snapshot: string(result[2])}, err
}

// Drop frees the slot at once. If that fails, closing the connection does it a moment later.
func (t Temporary) Drop(ctx context.Context, conn *client.Conn) { tryDrop(ctx, conn, t.name) }

func tryDrop(ctx context.Context, conn *client.Conn, quotedName string) {
	_, _ = conn.Exec(ctx, "DROP_REPLICATION_SLOT "+quotedName)
}

// Persist turns the slot into a permanent one. It ignores a cancel, which would leave in doubt whether that exists.
func (t Temporary) Persist(ctx context.Context, conn *client.Conn, as Slot, failover bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), client.QueryTimeout)
	defer cancel()
	const copySlot = "SELECT pg_copy_logical_replication_slot(%s, %s, false)"
	if _, err := conn.Exec(ctx, fmt.Sprintf(copySlot, quote.Text(t.name), quote.Text(string(as)))); err != nil {
		return explainShortage(err)
	}
	t.Drop(ctx, conn)
	if !failover {
		return nil
	}
	if err := as.SetFailover(ctx, conn, true); err != nil {
		tryDrop(ctx, conn, quote.Name(string(as)))
		return err
	}
	return nil
}

func explainShortage(err error) error {
	refusal, ok := errors.AsType[*source.Refusal](err)
	if ok && refusal.Report.Code == pgerror.ConfigurationLimitExceeded {
		refusal.Report.Hint = "A subscription needs one slot, and a second for a moment when it starts or copies. " +
			"Raise max_replication_slots, or drop a slot that nobody needs."
	}
	return err
}
