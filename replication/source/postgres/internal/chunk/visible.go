package chunk

import (
	"context"
	"fmt"
	"slices"
	"time"

	"serac/internal/task"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/lock"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/setup"
)

// Two kinds of transaction have changes that a read does not see yet, and that the stream will not bring afterwards:
//
//   - One whose commit is in the WAL, and so may have been streamed or passed over, but that has not ended. That lasts
//     for a moment, or until a synchronous standby has the commit too.
//   - One that wrote to the table before that joined the publication. pgoutput never sends those changes.
//
// Both hold a write lock on the table, so AwaitVisible looks at who has one at the call.
//
// A writer that began after the transaction which published the table may still have written before that committed.
// Nothing tells it from an ordinary one, so it is not waited for. It is noted, and the table is compared when it ends.

const (
	// commitGrace is what any writer gets to end a commit that waits for no standby.
	commitGrace = 500 * time.Millisecond
	// slowPollPeriod is the pause between two looks once the wait has proved to be long.
	slowPollPeriod = 250 * time.Millisecond
)

// writer is an open transaction that has written to the table.
type writer struct {
	XID uint32
	// PID is 0 for a prepared transaction.
	PID uint32
	// IsEarly is set if it may have written before the table was published.
	IsEarly bool
	// AwaitsStandby is set if its commit waits for a synchronous standby, and IsHidden if the role cannot tell.
	AwaitsStandby, IsHidden bool
}

// writersQuery takes the table's lock.Family, and a query for the age from which a transaction is early. A prepared
// transaction is committed by another session, which may be any.
const writersQuery = `WITH held AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted),
writers AS (
	SELECT DISTINCT ON (virtualtransaction) pid, transactionid FROM held
	WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND virtualtransaction IN (
		SELECT virtualtransaction FROM held WHERE mode = 'RowExclusiveLock' AND relation IN (%s)
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
	ORDER BY virtualtransaction, age(transactionid) DESC
)
SELECT json_agg(json_build_object('xid', transactionid::text::int8, 'pid', pid, 'isEarly', age(transactionid) >= (%s),
	'awaitsStandby', awaits, 'isHidden', hidden AND current_setting('synchronous_standby_names') <> ''))
FROM writers, LATERAL (SELECT bool_or(wait_event = 'SyncRep'), bool_or(backend_start IS NULL) FROM pg_stat_activity a
	WHERE datname = current_database() AND a.pid = coalesce(writers.pid, a.pid)) sessions (awaits, hidden)`

// joinedQuery finds the age of the last transaction that may have put a table in some publications. It takes the
// table's OID, their names, and schemaEntries. A row that is very old may seem to be from the future.
const joinedQuery = `SELECT min(age(version)) FROM pg_publication p, LATERAL (
		SELECT p.xmin
		UNION ALL
		SELECT xmin FROM pg_publication_rel
		WHERE prpubid = p.oid AND (prrelid = %[1]d OR prrelid IN (SELECT pg_partition_ancestors(%[1]d::oid)))
		%[3]s) entries (version)
	WHERE pubname IN (%[2]s) AND age(version) > 0`

const schemaEntries = `UNION ALL SELECT xmin FROM pg_publication_namespace WHERE pnpubid = p.oid`

// earlyAgeQuery returns a query for the least age of a transaction that is older than the table's publication.
func (r *reader) earlyAgeQuery() string {
	var publications []string
	for _, route := range r.table.Now.Routes {
		publications = append(publications, route.Publication)
	}
	if publications == nil {
		return "SELECT NULL::int4"
	}
	var inSchemas string
	if r.server.Major >= catalog.ColumnListsMajor {
		inSchemas = schemaEntries
	}
	return fmt.Sprintf(joinedQuery, r.table.Now.OID, quote.Texts(publications), inSchemas)
}

func (r *reader) AwaitVisible(ctx context.Context) error {
	wait := lock.Wait{Since: time.Now(), Tell: r.waiting}
	defer wait.End()
	if r.server.Standby {
		return r.awaitPrimary(ctx, &wait)
	}
	query := fmt.Sprintf(writersQuery, lock.Family(r.table.Now.OID), r.earlyAgeQuery())
	var awaited []writer
	if err := r.pool.Query(ctx, &awaited, query); err != nil {
		return err
	}
	var passedOver []uint32
	for graceEnd := time.Now().Add(commitGrace); len(awaited) > 0; {
		pause := client.PollPeriod
		if time.Now().After(graceEnd) {
			pause = slowPollPeriod
			if err := r.reportWriters(ctx, awaited, &wait); err != nil {
				return err
			}
		}
		if !task.Sleep(ctx, pause) {
			return ctx.Err()
		}
		inGrace := time.Now().Before(graceEnd)
		var writers []writer
		if err := r.pool.Query(ctx, &writers, query); err != nil {
			return err
		}
		earlier := awaited
		awaited = nil
		for _, w := range writers {
			switch {
			case !slices.ContainsFunc(earlier, func(other writer) bool { return other.XID == w.XID }):
			case inGrace || w.IsEarly || w.AwaitsStandby || w.IsHidden:
				awaited = append(awaited, w)
			default:
				passedOver = append(passedOver, w.XID)
			}
		}
	}
	r.table.Observed.NoteOpenWriters(passedOver)
	return nil
}

func (r *reader) reportWriters(ctx context.Context, awaited []writer, wait *lock.Wait) error {
	var pids []uint32
	for _, w := range awaited {
		pids = append(pids, w.PID)
	}
	var sessions string
	err := r.pool.Use(ctx, func(conn *client.Conn) error {
		// If Serac were the standby that a commit waits for, neither wait would end.
		if err := setup.CheckNotSynchronous(ctx, conn); err != nil {
			return err
		}
		return conn.Query(ctx, &sessions, lock.Sessions("SELECT unnest("+quote.OIDs(pids)+")::int4"))
	})
	if err != nil {
		return err
	}
	why := "whose commit waits for a synchronous standby"
	switch first := awaited[0]; {
	case first.IsEarly:
		why = "which may have written to the table before that was published"
	case !first.AwaitsStandby:
		why = "whose commit may be waiting for a synchronous standby (a role with pg_read_all_stats could tell)"
	}
	wait.Report("the end of a transaction on the publisher, " + why + ": " + sessions)
	return nil
}

// awaitPrimary is AwaitVisible on a standby, which only streams the commits that it shows. It does not know what the
// primary's transactions have written to, so it waits for all early ones.
func (r *reader) awaitPrimary(ctx context.Context, wait *lock.Wait) error {
	query := "SELECT to_json(age(pg_snapshot_xmin(pg_current_snapshot())::xid) >= (" + r.earlyAgeQuery() + "))"
	for {
		var hasEarly bool
		if err := r.pool.Query(ctx, &hasEarly, query); err != nil || !hasEarly {
			return err
		}
		wait.Report("the end of a transaction on the publisher's primary, which began before the table was published")
		if !task.Sleep(ctx, slowPollPeriod) {
			return ctx.Err()
		}
	}
}
