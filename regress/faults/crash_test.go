package faults

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/bank"
)

func TestExactlyOnceThroughCrashes(t *testing.T) {
	t.Parallel()
	bank.CrashRepeatedly(harness.NewPair(t, testbed.StartPostgres(t), nil), 1, 20)
}

func TestExactlyOnceThroughCrashesOnS3(t *testing.T) {
	t.Parallel()
	s3 := testbed.StartS3(t)
	bank.CrashRepeatedly(harness.NewPair(t, testbed.StartPostgres(t), s3), 2, 10)
}

func TestTheRowIndexOutlivesACleanStop(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(bank.Schema)
	p.Subscribe()
	p.Sync()
	for range 3 {
		p.OnPublisher("UPDATE accounts SET id = -id WHERE abs(id) % 7 = 0")
		p.Sync()
		// This is applied, but not committed, when the server stops.
		p.OnPublisher("UPDATE accounts SET papers = repeat('x', 400) || balance, balance = balance + 1")
		harness.Eventually(t, p.Publisher, "SELECT count(*) FROM pg_stat_replication WHERE write_lsn >= '"+
			p.OnPublisher("SELECT pg_current_wal_flush_lsn()")+"'", "1")
		require.Zero(t, p.Serac.Stop(syscall.SIGTERM))
		p.Serac.Start()
		p.Sync()
		require.Zero(t, p.Serac.Stop(syscall.SIGTERM))
		p.Serac.Start()
	}
	p.RequireEqual("accounts")
	require.Zero(t, p.RecopyCount())
}
