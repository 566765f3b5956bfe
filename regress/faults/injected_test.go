package faults

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

var faultStride = flag.Int("fault-stride", 37, "TestAFaultAtEachCall tries every nth call")

var errInjected = errors.New("injected fault")

// faults are the ways in which a call to storage can go wrong. After a crash, all later calls fail too.
var faults = map[string]func(call func() error) error{
	"error":      func(func() error) error { return errInjected },
	"crash":      func(func() error) error { return errInjected },
	"lost reply": func(call func() error) error { return errors.Join(call(), errInjected) },
	"delay": func(call func() error) error {
		time.Sleep(150 * time.Millisecond)
		return call()
	},
}

// The ledger has no key, so a change that is applied twice shows in it.
// A round of changes is more than a chunk of the log.
const (
	faultTables = `CREATE TABLE t (id int PRIMARY KEY, n int, padding text); CREATE TABLE ledger (n int);
		INSERT INTO t SELECT i, 0, repeat('x', 1500) FROM generate_series(1, 900) i;
		CREATE PUBLICATION pub FOR ALL TABLES`
	faultChanges = `UPDATE t SET n = n + 1 WHERE id % 5 <> 0; UPDATE t SET id = -id WHERE abs(id) < 9;
		INSERT INTO ledger SELECT max(n) FROM t`
	faultDigest = `SELECT count(*), sum(id), sum(n), sum(length(padding)), (SELECT count(*) FROM ledger),
		(SELECT sum(n) FROM ledger) FROM t`
)

// trigger injects a fault into the nth call to storage.
type trigger struct {
	// kind is a key of faults.
	kind string

	mu        sync.Mutex
	callsLeft int
	// firedAt is the storage that got the nth call, or "" if there have been fewer calls.
	firedAt storage
}

func (f *trigger) pass(to storage, call func() error) error {
	f.mu.Lock()
	if f.callsLeft--; f.callsLeft == 0 {
		f.firedAt = to
	}
	hits := f.callsLeft == 0 || f.callsLeft < 0 && f.kind == "crash"
	f.mu.Unlock()
	if hits {
		return faults[f.kind](call)
	}
	return call()
}

// disarm keeps the trigger from firing later, and returns firedAt.
func (f *trigger) disarm() storage {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.callsLeft > 0 {
		f.callsLeft = 1 << 30
	}
	return f.firedAt
}

// runWithFault runs statements, and repeats them from the one that the fault has failed. It returns firedAt.
func (j *injector) runWithFault(fault *trigger, statements ...string) storage {
	j.T.Helper()
	j.interfere(fault.pass)
	failed := slices.IndexFunc(statements, func(statement string) bool {
		_, err := harness.Try(j.Serac.URL(), statement)
		require.False(j.T, pgconn.Timeout(err), "%s hangs", statement)
		return err != nil
	})
	firedAt := fault.disarm()
	require.True(j.T, failed < 0 || firedAt != "" && fault.kind != "delay", "statement %d failed by itself", failed)
	if firedAt != "" && fault.kind == "crash" {
		j.restartAfterCrash()
	}
	j.interfere(nil)
	for i := failed; i >= 0 && i < len(statements); i++ {
		// A CREATE SUBSCRIPTION that reported an error may have succeeded. It is never half done.
		if _, err := harness.Try(j.Serac.URL(), statements[i]); err != nil {
			harness.RequireCode(j.T, err, "42710")
		}
	}
	return firedAt
}

func TestAFaultAtEachCall(t *testing.T) {
	j := newInjector(t, testbed.StartPostgres(t), testbed.StartS3(t))
	j.OnPublisher(faultTables)
	const sync = "SELECT serac.sync('sub')"
	change := func() {
		j.OnPublisher(faultChanges)
		j.Sync()
	}
	works := []struct {
		name       string
		prepare    func()
		statements []string
	}{
		{"copy", func() {
			j.OnSerac("DROP SUBSCRIPTION IF EXISTS sub")
			j.OnSerac("DROP TABLE IF EXISTS t, ledger")
		}, []string{
			harness.CreateSubscription(j.Connection, "create_tables_using = 'iceberg', commit_interval = '1h'"), sync,
		}},
		{"batch", func() {}, []string{sync}},
		{"compaction", func() {
			j.OnSerac(`ALTER TABLE t SET ("history.expire.max-snapshot-age-ms" = 0, "serac.file-grace-ms" = 0)`)
			change()
		}, []string{"VACUUM FULL t"}},
	}
	// A sample of the calls may miss one storage in one kind of work, so the hits are also summed up.
	all := map[storage]int{}
	for _, work := range works {
		hit := map[storage]int{}
		for offset, kind := range slices.Sorted(maps.Keys(faults)) {
			for call := 1 + 5*offset%*faultStride; ; call += *faultStride {
				work.prepare()
				fault := &trigger{kind: kind, callsLeft: call}
				if work.name == "batch" {
					j.interfere(fault.pass)
					j.OnPublisher(faultChanges)
				}
				firedAt := j.runWithFault(fault, work.statements...)
				where := fmt.Sprintf("%s at call %d of a %s, to %s", kind, call, work.name, firedAt)
				require.Equal(t, j.OnPublisher(faultDigest), j.OnSerac(faultDigest), where)
				// The row index must be right too.
				change()
				require.Equal(t, j.OnPublisher(faultDigest), j.OnSerac(faultDigest), where)
				require.NotContains(t, j.logged(), "a table is in doubt", where)
				if firedAt == "" {
					break
				}
				hit[firedAt]++
				all[firedAt]++
			}
		}
		j.RequireEqual("t", "ledger")
		t.Logf("faults in a %s: %v", work.name, hit)
		require.NotEmpty(t, hit)
		require.True(t, *faultStride > 1 || hit[objectStore] > 0 && hit[catalogFile] > 0)
	}
	require.Positive(t, all[objectStore])
	require.Positive(t, all[catalogFile])
	require.Equal(t, "1", j.OnPublisher("SELECT count(*) FROM pg_replication_slots WHERE NOT temporary"))
}

func TestLongFaultsOfStorage(t *testing.T) {
	j := newInjector(t, testbed.StartPostgres(t, "wal_sender_timeout=3s"), testbed.StartS3(t))
	j.OnPublisher(faultTables)
	j.Subscribe("commit_interval = '100ms'")
	j.Sync()
	failing := func(which storage, err error) interference {
		return func(to storage, call func() error) error {
			if to == which {
				return err
			}
			return call()
		}
	}
	recovers := func() {
		t.Helper()
		j.interfere(nil)
		harness.Eventually(t, j.Serac.URL(), faultDigest, j.OnPublisher(faultDigest))
		harness.Eventually(t, j.Serac.URL(), "SELECT state FROM serac.subscriptions", "streaming")
	}

	// A commit outlasts wal_sender_timeout.
	const sender = "SELECT pid FROM pg_stat_replication WHERE application_name = 'sub' AND state = 'streaming'"
	before := j.OnPublisher(sender)
	stall := sync.OnceFunc(func() { time.Sleep(7 * time.Second) })
	j.interfere(func(to storage, call func() error) error {
		if to == objectStore {
			stall()
		}
		return call()
	})
	j.OnPublisher(faultChanges)
	j.Sync()
	require.Equal(t, before, j.OnPublisher(sender))

	j.interfere(failing(objectStore, errInjected))
	j.OnPublisher(faultChanges)
	written := j.WALPosition()
	harness.Eventually(t, j.Serac.URL(), "SELECT apply_error_count >= 4 FROM pg_stat_subscription_stats", "t")
	require.Equal(t, "retrying|t", j.OnSerac("SELECT state, last_error LIKE '%SlowDown%' FROM serac.subscriptions"))
	require.Equal(t, "f", j.OnPublisher(fixture.SlotHasReached(written)))
	recovers()

	j.interfere(failing(stagingSpace, syscall.ENOSPC))
	j.OnPublisher(faultChanges)
	require.Contains(t, j.RequireSyncFails("53100").Hint, "Free space")
	j.interfere(nil)
	j.Sync()

	// A bug in the goroutine that receives stops the subscription, and not the server.
	j.interfere(func(to storage, call func() error) error {
		if to == stagingSpace && strings.Contains(string(debug.Stack()), "(*Receiver)") {
			panic("a bug")
		}
		return call()
	})
	j.OnPublisher(faultChanges)
	j.RequireSyncFails("XX000")
	require.Contains(t, j.logged(), "a bug")
	j.interfere(nil)
	j.Sync()
	recovers()
	j.RequireEqual("t", "ledger")
}
