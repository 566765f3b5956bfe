package histories

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

// keyRecorder tells replay.py which key each table had when. No publication takes an unlogged table.
const keyRecorder = `CREATE UNLOGGED TABLE keys (relation oid, since pg_lsn, names text[]);
	CREATE FUNCTION record_keys() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO keys SELECT oid, pg_current_wal_insert_lsn(), ARRAY(SELECT attname FROM pg_index JOIN pg_attribute
		ON attrelid = indrelid AND attnum = ANY (indkey)
			WHERE indrelid = c.oid AND indimmediate
		AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END)
		FROM pg_class c WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p');
	END $$;
	CREATE EVENT TRIGGER record_keys ON ddl_command_end EXECUTE FUNCTION record_keys()`

// extras are what a history tests besides its replicas. They follow from its seed, and draw none of its random numbers.
type extras struct{ changeLog, liveReads, slowCopies, damage bool }

func extrasOf(seed uint64) extras {
	return extras{changeLog: seed%4 < 2, liveReads: seed%3 == 0, slowCopies: seed%7 == 0, damage: seed%5 < 2}
}

// beginExtras must come before the first table, and returns options for the subscription.
func (h *postgresHistory) beginExtras() string {
	if h.changeLog {
		h.OnPublisher(keyRecorder)
	}
	options := fmt.Sprint("change_log = ", h.changeLog)
	if h.slowCopies {
		options += ", copy_rate = '200kB', verify_interval = '1s'"
	}
	return options
}

// checkExtras comes before the sync, and returns flags for readback.py.
func (h *postgresHistory) checkExtras() (flags []string) {
	for i := 0; h.liveReads && i < len(h.tables()); i++ {
		table := h.tables()[i]
		filter := h.list(`SELECT coalesce(to_jsonb(p) ->> 'rowfilter', 'true') FROM pg_publication_tables p
			WHERE tablename = '%s'`, table)[0]
		query := "SELECT count(*), sum(k), sum(j::numeric) FROM " + table
		wanted := h.OnPublisher(query + " WHERE " + filter)
		// After a rename, the replica may still have the old name for a moment.
		for deadline := time.Now().Add(testbed.Patience); ; time.Sleep(20 * time.Millisecond) {
			seen, err := harness.Try(h.Serac.URL(), fixture.LiveReads+query)
			if err == nil && seen == wanted {
				break
			}
			require.True(h.T, time.Now().Before(deadline), "a live read of %s gives %s (%v), not %s",
				table, seen, err, wanted)
		}
	}
	if h.changeLog {
		flags = append(flags, "--replay")
	}
	if !h.NoRecopies {
		flags = append(flags, "--lenient")
	}
	return flags
}
