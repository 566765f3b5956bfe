package replicas

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/gate"
)

// migrations each have a table # with the row (1, 10, a large value).
// Their transactions end at a bar, and fall into one batch.
var migrations = []struct{ table, transactions, logged string }{
	// Serac gives its own rows a constant default first, and then takes the changes.
	{
		"defaulted",
		"INSERT INTO # VALUES (2, 20) | DELETE FROM # WHERE id = 2 | UPDATE # SET n = 11 | " +
			"ALTER TABLE # ADD c int DEFAULT 5 | UPDATE # SET n = 12",
		"update:1:10:x insert:2:20 delete:2 update:1:11:x update:1:12:x",
	},
	{"at_once", "INSERT INTO # VALUES (2, 20); DELETE FROM # WHERE id = 2; ALTER TABLE # ADD c int DEFAULT 5",
		"update:1:10:x insert:2:20 delete:2"},
	{"straddled", "UPDATE # SET n = 11 | UPDATE # SET n = 12; ALTER TABLE # ADD c int DEFAULT 5; UPDATE # SET n = 13",
		"update:1:10:x update:1:11:x update:1:12:x update:1:13:x"},
	{"dropped", "UPDATE # SET n = 11 | ALTER TABLE # DROP spare, ADD c text DEFAULT 'c'",
		"update:1:10:x update:1:11:x"},
	// In the remaining cases the table is compared, and the repairs follow the changes.
	{
		"serial",
		"INSERT INTO # VALUES (2, 20) | DELETE FROM # WHERE id = 2 | ALTER TABLE # ADD c serial | UPDATE # SET n = 12",
		"insert:2:20 delete:2 update:1:12:x",
	},
	{
		"retyped",
		"ALTER TABLE # ALTER n TYPE int USING n * 2 | INSERT INTO # VALUES (2, 5) | DELETE FROM # WHERE id = 2 | " +
			"ALTER TABLE # ALTER n TYPE bigint",
		"insert:2:5 delete:2 update:1:20:x",
	},
	{"replaced", "ALTER TABLE # DROP spare, ADD spare int DEFAULT 5 | UPDATE # SET n = 11",
		"update:1:11:x"},
	{
		"rewritten",
		"ALTER TABLE # ALTER n TYPE int USING n * 2 | INSERT INTO # VALUES (2, 20) | DELETE FROM # WHERE id = 2 | " +
			"ALTER TABLE # ADD c int DEFAULT 5",
		"insert:2:20 delete:2 update:1:20:x",
	},
	{
		"twice",
		"ALTER TABLE # ALTER big TYPE text USING upper(big), ALTER big SET STORAGE EXTERNAL | UPDATE # SET n = 11 | " +
			"ALTER TABLE # ALTER big TYPE varchar(5000)",
		"update:1:11:x update:1:11:X",
	},
}

func TestAChangeLogLosesNoChangeToAMigration(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	var tables []string
	for _, m := range migrations {
		tables = append(tables, m.table)
		p.OnPublisher(strings.ReplaceAll(`CREATE TABLE # (id int PRIMARY KEY, n int, big text, spare int);
			ALTER TABLE # ALTER big SET STORAGE EXTERNAL;
			INSERT INTO # VALUES (1, 10, repeat('x', 4000))`, "#", m.table))
	}
	p.OnPublisher(fixture.AllTables)
	hold := gate.Start(p, `"c"`)
	p.Subscribe("change_log", "auto_refresh", "commit_interval = '1h'")
	p.Sync()
	for i, m := range migrations {
		// The first migration reaches a running subscription. The others are found in a backlog.
		if i == 1 {
			p.Sync()
			p.Serac.Kill()
		}
		for transaction := range strings.SplitSeq(m.transactions, "|") {
			p.OnPublisher(strings.ReplaceAll(transaction, "#", m.table))
		}
	}
	// This crash comes when the source may have forgotten the changes, and some tables have not been compared yet.
	p.Serac.Start()
	hold.AwaitArrival(t)
	harness.Eventually(t, p.Serac.URL(), "SELECT count(*) FROM at_once__changes", "4")
	p.Serac.Kill()
	hold.Open()
	p.Serac.Start()
	p.Sync()
	for _, m := range migrations {
		logged := p.OnSerac(fmt.Sprintf(`SELECT string_agg(concat_ws(':', _op, id, n, left(big, 1)), ' '
			ORDER BY _sequence) FROM %s__changes`, m.table))
		assert.Equal(t, "copy:1:10:x "+m.logged, logged, m.table)
	}
	require.Equal(t, "|5|5||5|5", p.OnSerac(`SELECT string_agg(coalesce(c::text, ''), '|' ORDER BY _sequence)
		FROM defaulted__changes`))
	require.Equal(t, len(migrations), p.CopyCount())
	p.RequireEqual(append([]string{"--replay"}, tables...)...)
}
