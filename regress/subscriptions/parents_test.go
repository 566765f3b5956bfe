package subscriptions

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/regress/harness"
	"serac/regress/harness/fixture"
	"serac/regress/harness/gate"
)

// requireSameAnswers syncs first, and allows no warning.
func requireSameAnswers(p *harness.Pair, queries ...string) {
	p.T.Helper()
	p.Sync()
	for _, query := range queries {
		require.Equal(p.T, p.OnPublisher(query), p.OnSerac(query), query)
		require.Empty(p.T, p.Notices(query), query)
	}
}

const partitioned = `CREATE TABLE ev (id int, day int, note text, twice int GENERATED ALWAYS AS (id * 2) STORED,
	PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
	CREATE TABLE ev_1 PARTITION OF ev FOR VALUES FROM (0) TO (10);
	CREATE TABLE ev_2 (note text, twice int GENERATED ALWAYS AS (id * 2) STORED, day int NOT NULL, id int NOT NULL)
		PARTITION BY HASH (id);
	CREATE TABLE ev_2a PARTITION OF ev_2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	ALTER TABLE ev ATTACH PARTITION ev_2 FOR VALUES FROM (10) TO (20);
	INSERT INTO ev (id, day, note) VALUES (1, 1, 'a'), (2, 11, 'b'); CREATE PUBLICATION pub FOR ALL TABLES`

func TestParentsAnswerAsOnTheSource(t *testing.T) {
	t.Parallel()
	with := harness.OnOnePublisher(t)

	with("partitions come, go and change", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(partitioned)
		notices := p.Notices(harness.CreateSubscription(p.Connection,
			"create_tables_using = 'iceberg', allow_generated_columns, commit_interval = '1h'"))
		require.Contains(t, notices, `each partition of table "public.ev" gets`)
		require.NotContains(t, notices, `each partition of table "public.ev_2"`)
		const all = "SELECT id, day, note FROM ev ORDER BY 1"
		requireSameAnswers(p, all, "SELECT count(*) FROM ONLY ev", "SELECT id, note FROM ev_2",
			"SELECT note FROM ev WHERE day = 11 GROUP BY id, day")
		require.Equal(t, "1|1|a", p.OnSerac("SELECT * FROM ev WHERE id = 1"))
		require.Contains(t, p.OnSerac("EXPLAIN SELECT id FROM ev WHERE day = 11"),
			"Scan of public.ev_1: 0 of 1 data files")
		require.Equal(t, "ev_1 ready, ev_2a ready", p.OnSerac(tableStates))

		p.OnSerac("CREATE USER ann PASSWORD 'secret'; CREATE VIEW recent AS SELECT id FROM ev WHERE day > 9")
		requireGranted(p, "ann", all, "GRANT SELECT ON ev TO ann")
		for _, change := range []string{
			"CREATE TABLE ev_3 PARTITION OF ev DEFAULT; UPDATE ev SET day = 30 WHERE id = 1",
			"ALTER TABLE ev DETACH PARTITION ev_2",
			"ALTER TABLE ev ATTACH PARTITION ev_2 FOR VALUES FROM (10) TO (20); ALTER TABLE ev_3 RENAME TO ev_rest",
			"ALTER TABLE ev RENAME note TO old; ALTER TABLE ev ADD note text DEFAULT 'new'",
			"DROP TABLE ev_rest",
		} {
			p.OnPublisher(change)
			requireSameAnswers(p, all)
		}
		p.OnPublisher("INSERT INTO ev (id, day) VALUES (3, 3)")
		harness.Eventually(t, p.Serac.URL(), "SET serac.live_reads = on; SELECT count(*) FROM ev", "2")

		p.OnPublisher("ALTER TABLE ev RENAME TO events")
		p.Sync()
		require.Equal(t, "2", fixture.RunAs(p, "ann", "SELECT count(*) FROM events"))
		require.Equal(t, "2", p.OnSerac("TABLE recent"))

		p.OnSerac("DROP SUBSCRIPTION sub")
		p.OnSerac("ALTER TABLE ev_1 RENAME TO first; DROP TABLE ev_2a; CREATE TABLE ev_2a AS SELECT 9 AS id")
		require.Equal(t, "3", p.OnSerac("SELECT id FROM events"))
	})

	with("the publication turns to the root, and back", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(`CREATE TABLE ev (id int PRIMARY KEY) PARTITION BY RANGE (id);
			CREATE PUBLICATION pub FOR TABLE ev`)
		p.Subscribe()
		requireSameAnswers(p, "TABLE ev")
		p.OnPublisher("CREATE TABLE ev_1 PARTITION OF ev DEFAULT; INSERT INTO ev VALUES (1)")
		requireSameAnswers(p, "TABLE ev")
		p.OnPublisher("ALTER PUBLICATION pub SET (publish_via_partition_root); INSERT INTO ev VALUES (2)")
		requireSameAnswers(p, "TABLE ev ORDER BY 1")
		p.RequireEqual("ev")

		p.OnPublisher("ALTER PUBLICATION pub SET (publish_via_partition_root = false); INSERT INTO ev VALUES (3)")
		p.OnSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		requireSameAnswers(p, "TABLE ev ORDER BY 1")
		require.Equal(t, "ev_1 ready", p.OnSerac(tableStates))
	})

	const oneDefault = `CREATE TABLE ev (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE ev_rest PARTITION OF ev DEFAULT;
		INSERT INTO ev VALUES (1), (11); CREATE PUBLICATION pub FOR ALL TABLES`

	with("a parent has one subscription, and no other writer", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(oneDefault)
		p.Subscribe("enabled = false")
		require.Equal(t, "0", p.OnSerac("SELECT count(*) FROM ev"))
		for _, change := range []string{
			"DROP VIEW ev", "ALTER VIEW ev RENAME TO other", "CREATE OR REPLACE VIEW ev AS SELECT 1 AS id",
		} {
			p.RequireRefusal(change, "55006")
		}
		p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")

		other := p.Postgres.URL("postgres")
		harness.Run(t, other, strings.NewReplacer("ev_rest", "ev_other", "(11)", "(22)").Replace(oneDefault))
		harness.Run(t, other, "CREATE PUBLICATION whole FOR ALL TABLES WITH (publish_via_partition_root)")
		create := "CREATE SUBSCRIPTION second CONNECTION '" + other +
			"' PUBLICATION %s WITH (create_tables_using = 'iceberg')"
		p.RequireRefusal(fmt.Sprintf(create, "whole"), "0A000")
		p.OnSerac(fmt.Sprintf(create, "pub"))
		require.Contains(t, p.Notices("SELECT serac.sync('second')"), "left out")
		p.OnSerac("DROP SUBSCRIPTION second")
		requireSameAnswers(p, "TABLE ev ORDER BY 1")
	})

	with("children change with the batch that has their rows", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(oneDefault + "; CREATE TABLE ev_teens (id int PRIMARY KEY); INSERT INTO ev_teens VALUES (11)")
		p.Subscribe()
		p.Sync()
		p.OnPublisher(`DELETE FROM ev WHERE id = 11;
			ALTER TABLE ev ATTACH PARTITION ev_teens FOR VALUES FROM (10) TO (20)`)
		hold := gate.Start(p, "START_REPLICATION")
		p.OnSerac("ALTER SUBSCRIPTION sub CONNECTION '" + p.Connection + "'")
		hold.AwaitArrival(t)
		require.Equal(t, "1\n11", p.OnSerac("TABLE ev ORDER BY 1"))
		require.Contains(t, p.Notices("TABLE ev"), "have changed since the last batch")
		hold.Open()
		requireSameAnswers(p, "TABLE ev ORDER BY 1")
	})

	with("a table is made again with partitions", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(`CREATE TABLE ev (id int PRIMARY KEY, old date); INSERT INTO ev VALUES (7, 'infinity');
			CREATE PUBLICATION pub FOR ALL TABLES`)
		p.Subscribe()
		p.Sync()
		p.OnSerac(`CREATE USER ann PASSWORD 'secret'; GRANT SELECT ON ev TO ann;
			CREATE VIEW total AS SELECT sum(id) FROM ev`)
		p.OnPublisher("DROP TABLE ev; " + strings.Split(oneDefault, "; CREATE PUBLICATION")[0])
		requireSameAnswers(p, "TABLE ev ORDER BY 1")
		require.Equal(t, "2", fixture.RunAs(p, "ann", "SELECT count(*) FROM ev"))
		require.Equal(t, "12", p.OnSerac("TABLE total"))
	})

	with("inheritance", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher(`CREATE TABLE top (id int PRIMARY KEY, n numeric(5, 1));
			CREATE TABLE left_side (extra text) INHERITS (top);
			CREATE TABLE right_side () INHERITS (top); CREATE SCHEMA s;
			CREATE TABLE s.bottom (PRIMARY KEY (id)) INHERITS (left_side, right_side);
			INSERT INTO top VALUES (1, 1); INSERT INTO left_side VALUES (1, 2, 'l');
			INSERT INTO s.bottom VALUES (3, 4444.4, 'b');
			CREATE PUBLICATION pub FOR TABLE top`)
		p.OnSerac("CREATE TABLE top (id int, n numeric(5, 1), own int DEFAULT 7)")
		p.Subscribe()
		queries := []string{
			"SELECT id, n * 2 FROM top ORDER BY n", "SELECT top.id FROM ONLY top",
			"TABLE left_side ORDER BY 1", "SELECT count(*) FROM right_side",
		}
		requireSameAnswers(p, queries...)
		require.Equal(t, "7", p.OnSerac("SELECT sum(own) FROM top"))

		p.OnPublisher("CREATE TABLE late () INHERITS (top); INSERT INTO late VALUES (4, 4)")
		p.Sync()
		require.Contains(t, p.Notices("TABLE top"), `lacks the rows of "public.late"`)
		require.Empty(t, p.Notices("TABLE ONLY top"))
		for _, change := range []string{
			"ALTER PUBLICATION pub ADD TABLE late", "ALTER TABLE s.bottom NO INHERIT right_side",
		} {
			p.OnPublisher(change)
			requireSameAnswers(p, queries...)
		}
	})
}
