package histories

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/history"
)

// postgresHistory is a random schema on Postgres, and a random run of changes to it.
type postgresHistory struct {
	*history.History
	extras
	// layoutRandom is nil if the replicas stay unpartitioned.
	layoutRandom *rand.Rand
	conn         *pgconn.PgConn
	major        int
	autoRefresh  bool
	// listed is set if the publication names its tables.
	listed bool
}

func TestRandomHistories(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t, "logical_decoding_work_mem=64kB", "max_prepared_transactions=2",
		"wal_writer_delay=10ms", "autovacuum=off")
	history.ForEachSeed(t, func(t *testing.T, seed uint64) {
		h := &postgresHistory{History: history.New(harness.NewPair(t, postgres, nil), seed), extras: extrasOf(seed)}
		if seed%2 == 0 {
			h.layoutRandom = rand.New(rand.NewPCG(seed, 1))
		}
		h.begin()
		h.relayout(1)
		for range 2 {
			for range 3 + h.Random.IntN(10) {
				h.step()
				h.relayout(4)
			}
			h.check()
		}
		if h.damage {
			h.damageAndRepair()
		}
	})
}

// attempt runs statements that the publisher may refuse, as it does a second row with one key.
func (h *postgresHistory) attempt(format string, args ...any) bool {
	sql := fmt.Sprintf(format, args...)
	err := h.conn.Exec(h.T.Context(), sql).Close()
	h.Script = append(h.Script, sql+";")
	if err != nil {
		report := &pgconn.PgError{}
		require.ErrorAs(h.T, err, &report)
		require.NotEqual(h.T, "42601", report.Code, sql)
		h.Script = append(h.Script, "  -- "+report.Message)
	}
	return err == nil
}

func (h *postgresHistory) list(format string, args ...any) (items []string) {
	results, err := h.conn.Exec(h.T.Context(), fmt.Sprintf(format, args...)).ReadAll()
	require.NoError(h.T, err)
	for _, row := range results[0].Rows {
		items = append(items, string(row[0]))
	}
	return items
}

func (h *postgresHistory) tables() []string {
	return h.list("SELECT tablename FROM pg_publication_tables ORDER BY 1")
}

func (h *postgresHistory) begin() {
	h.conn = harness.Connect(h.T, h.Publisher).PgConn()
	h.major, _ = strconv.Atoi(h.list("SELECT current_setting('server_version_num')::int / 10000")[0])
	h.NoRecopies = h.Chance(3)
	h.KeepsDropped = h.Chance(4)
	h.autoRefresh = h.Chance(2)
	h.listed = !h.Chance(3)
	scope := "FOR ALL TABLES"
	if h.listed {
		scope = ""
	}
	require.True(h.T, h.attempt("%s; CREATE PUBLICATION pub %s WITH (publish_via_partition_root)", ownTypes, scope))
	extra := h.beginExtras()
	for range 1 + h.Random.IntN(3) {
		h.createTable()
	}
	options := []string{
		"full_row_identity", fmt.Sprint("binary = ", h.Chance(2)), fmt.Sprint("auto_refresh = ", h.autoRefresh),
		"streaming = " + history.OneOf(h.History, "off", "on", "parallel"),
		"commit_interval = " + history.OneOf(h.History, "'100ms'", "'1h'"),
		"commit_size = " + history.OneOf(h.History, "'1kB'", "'512MB'", "'512MB'"), extra,
	}
	if h.KeepsDropped {
		options = append(options, "dropped_columns = 'keep'")
	}
	h.Script = append(h.Script, "-- subscribe with "+strings.Join(options, ", "))
	h.Subscribe(options...)
	if h.NoRecopies || h.Chance(2) {
		h.Command("SELECT serac.sync('sub')")
	}
}

func (h *postgresHistory) step() {
	table := history.OneOf(h.History, h.tables()...)
	choice := h.Random.IntN(20)
	switch {
	case choice < 10:
		h.transaction(table)
	case choice < 11:
		h.interleave(table)
	case choice < 13:
		h.Disturb()
	case h.NoRecopies:
		h.Command("SELECT serac.sync('sub')")
		h.write(table, false)
		h.alterMetadata(table)
		h.write(history.OneOf(h.History, h.tables()...), true)
		h.Command("SELECT serac.sync('sub')")
	case choice < 16:
		h.alterMetadata(table)
	default:
		h.alterUnseen(table)
	}
}

func (h *postgresHistory) check() {
	if !h.autoRefresh {
		h.Command("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
	}
	flags := h.checkExtras()
	h.Command("SELECT serac.sync('sub')")
	columns := "--columns"
	if h.KeepsDropped {
		columns = "--more-columns"
	}
	h.RequireEqual(append(append(h.tables(), flags...), columns)...)
	if h.NoRecopies {
		require.Zero(h.T, h.RecopyCount())
		require.Zero(h.T, h.RowsRepaired())
		require.Equal(h.T, "t", h.OnSerac("SELECT bool_and(matches) FROM serac.verify('sub')"))
	}
}

// damageAndRepair changes values of any type without a trace, so a digest must tell them from the old ones.
func (h *postgresHistory) damageAndRepair() {
	for _, table := range h.tables() {
		write := fmt.Sprintf("DELETE FROM %s WHERE abs(k) %% 7 = 1", table)
		if names, types := h.columns(table); len(names) > 0 {
			i := h.Random.IntN(len(names))
			write += fmt.Sprintf("; UPDATE %s SET %s = %s WHERE abs(k) %% 2 = 0",
				table, names[i], h.value(types[i], "k"))
		}
		h.attempt("%s", fixture.Unlogged(table, write))
	}
	h.NoRecopies = false
	h.Repair()
	h.check()
}
