// Package bank is a write load with an invariant, which shows whether a replica has each transaction exactly once.
package bank

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"serac/regress/harness"
)

// Schema makes the tables. Every transaction keeps the balances' sum equal to the ledger's. The ledger has no key, so
// a change that is applied twice shows in it.
const Schema = `
	CREATE TABLE accounts (id int PRIMARY KEY, balance bigint, papers text);
	ALTER TABLE accounts ALTER papers SET STORAGE EXTERNAL;
	CREATE TABLE ledger (amount bigint);
	CREATE TABLE scratch (name text PRIMARY KEY, n int);
	INSERT INTO accounts SELECT i, 0, repeat(md5(i::text), CASE WHEN i <= 100 THEN 100 ELSE 1 END)
		FROM generate_series(1, 30000) i;
	CREATE PUBLICATION pub FOR ALL TABLES`

func transaction(random *rand.Rand) string {
	id := 1 + random.IntN(200)
	amount := random.IntN(1000)
	switch choice := random.IntN(100); {
	case choice < 60:
		return fmt.Sprintf(`WITH paid AS (UPDATE accounts SET balance = balance + %d WHERE abs(id) = %d RETURNING 1)
			INSERT INTO ledger SELECT %[1]d FROM paid`, amount, id)
	case choice < 70:
		return fmt.Sprintf("UPDATE accounts SET id = -id WHERE id IN (%d, -%[1]d)", id)
	case choice < 80:
		return fmt.Sprintf(`WITH gone AS (DELETE FROM accounts
			WHERE id IN (%d, -%[1]d) RETURNING balance) INSERT INTO ledger SELECT -balance FROM gone;
			INSERT INTO accounts VALUES (%[1]d, 0, repeat('%d ', 1000))`, id, amount)
	case choice < 99:
		return fmt.Sprintf(`INSERT INTO scratch VALUES ('%d', 0)
			ON CONFLICT (name) DO UPDATE SET n = scratch.n + 1`, id)
	default:
		return "TRUNCATE scratch"
	}
}

// StartLoad writes to the publisher, through its crashes, until stop is called.
func StartLoad(p *harness.Pair, seed uint64) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for random := rand.New(rand.NewPCG(seed, 1)); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			writeUntilFailure(ctx, p.Publisher, random)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	p.T.Cleanup(stop)
	return stop
}

func writeUntilFailure(ctx context.Context, url string, random *rand.Rand) {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close(context.Background()) }()
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		if err := conn.Exec(context.Background(), transaction(random)).Close(); err != nil {
			return
		}
	}
}

// RequireBalance checks that a query sees the tables of bank at one batch.
func RequireBalance(t testing.TB, url string) {
	t.Helper()
	balances, ledger, _ := strings.Cut(harness.Run(t, url, `SELECT (SELECT sum(balance) FROM accounts),
		(SELECT coalesce(sum(amount), 0) FROM ledger)`), "|")
	require.Equal(t, ledger, balances)
}

// CrashRepeatedly replicates the load through faults on both sides, and requires exact replicas with no new copy.
func CrashRepeatedly(p *harness.Pair, seed uint64, faults int) {
	t := p.T
	p.OnPublisher(Schema)
	stopLoad := StartLoad(p, seed)
	p.Subscribe("commit_interval = '100ms'", fmt.Sprintf("binary = %t", p.S3 != nil))
	p.CauseFaults(seed, faults, func() {
		p.Postgres.Stop(syscall.SIGQUIT) // a crash, after which the slot is where the last checkpoint left it
		p.Postgres.Start()
	}, func() { RequireBalance(t, p.Serac.URL()) })
	stopLoad()
	p.Sync()
	require.NotEqual(t, "0", p.OnSerac("SELECT count(*) FROM ledger"))
	p.RequireEqual("accounts", "ledger", "scratch")
	// A new copy would hide a fault in the stream.
	require.Zero(t, p.RecopyCount())
}
