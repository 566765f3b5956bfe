package subscriptions

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

const twoTables = `CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY); INSERT INTO t VALUES (1);
	INSERT INTO u VALUES (1);
	CREATE PUBLICATION pub FOR TABLE t`

const tableStates = "SELECT string_agg(table_name || ' ' || state, ', ' ORDER BY table_name) FROM serac.tables"

func TestTheListOfTablesAndPublicationsChanges(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	run := func(name string, test func(t *testing.T, p *harness.Pair)) {
		t.Run(name, func(t *testing.T) {
			p := harness.NewPair(t, postgres, nil)
			p.OnPublisher(twoTables)
			// Nothing commits by itself, so the commands meet a backlog.
			p.Subscribe("commit_interval = '1h'")
			p.Sync()
			test(t, p)
		})
	}
	run("a table that changed shape before it was picked up", func(_ *testing.T, p *harness.Pair) {
		p.OnPublisher("ALTER PUBLICATION pub ADD TABLE u")
		p.OnPublisher("INSERT INTO u VALUES (2); TRUNCATE u; INSERT INTO t VALUES (2)")
		p.OnPublisher("ALTER TABLE u ADD n int DEFAULT 7; INSERT INTO u VALUES (3)")
		p.OnSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		p.OnPublisher("UPDATE u SET n = 8")
		p.Sync()
		p.RequireEqual("t", "u")
	})
	run("a younger publication takes over while disabled", func(_ *testing.T, p *harness.Pair) {
		p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
		p.OnPublisher("INSERT INTO t VALUES (2)")
		p.OnPublisher("CREATE PUBLICATION young FOR TABLE t, u")
		p.OnPublisher("INSERT INTO t VALUES (3)")
		p.OnSerac("ALTER SUBSCRIPTION sub SET PUBLICATION young WITH (refresh = false); ALTER SUBSCRIPTION sub ENABLE")
		p.OnSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		p.Sync()
		p.OnPublisher("DROP PUBLICATION pub; INSERT INTO t VALUES (4); INSERT INTO u VALUES (4)")
		p.Sync()
		p.RequireEqual("t", "u")
	})
	run("without a copy, no later change is missed", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher("CREATE PUBLICATION more FOR TABLE u")
		p.OnSerac("ALTER SUBSCRIPTION sub ADD PUBLICATION more WITH (copy_data = false)")
		p.OnPublisher("INSERT INTO u VALUES (2)")
		p.OnSerac("ALTER SUBSCRIPTION sub DROP PUBLICATION more")
		require.Equal(t, "2", p.OnSerac("TABLE u"))
		require.Equal(t, "t ready", p.OnSerac(tableStates))
	})
	run("a publication is dropped at the source first", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher("CREATE PUBLICATION more FOR TABLE u")
		p.OnSerac("ALTER SUBSCRIPTION sub ADD PUBLICATION more")
		p.Sync()
		p.OnPublisher("DROP PUBLICATION more")
		p.OnPublisher("INSERT INTO t VALUES (2)")
		p.OnSerac("ALTER SUBSCRIPTION sub DROP PUBLICATION more")
		p.Sync()
		p.RequireEqual("t")
		require.Equal(t, "t ready", p.OnSerac(tableStates))
	})
	run("a table leaves, and the others go on", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher("ALTER PUBLICATION pub ADD TABLE u")
		p.OnSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		p.Sync()
		p.OnPublisher("ALTER PUBLICATION pub DROP TABLE u; INSERT INTO t VALUES (2); INSERT INTO u VALUES (2)")
		p.Sync()
		p.RequireEqual("t")
		require.Equal(t, "t ready, u unpublished", p.OnSerac(tableStates))
		require.Contains(t, p.Notices("TABLE u"), "has left the publications")

		p.OnPublisher("ALTER PUBLICATION pub ADD TABLE u")
		p.OnSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		p.Sync()
		p.RequireEqual("t", "u")

		p.OnPublisher("INSERT INTO u VALUES (3); DROP TABLE u")
		p.OnSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		require.Equal(t, "1\n2\n3", p.OnSerac("TABLE u ORDER BY 1"))
	})
	run("overwrite_iceberg_data holds for one refresh", func(_ *testing.T, p *harness.Pair) {
		p.OnPublisher("CREATE PUBLICATION more FOR TABLE u")
		p.OnSerac("CREATE TABLE u USING iceberg AS SELECT 7 AS id")
		p.RequireRefusal("ALTER SUBSCRIPTION sub ADD PUBLICATION more", "55000")
		p.OnSerac("ALTER SUBSCRIPTION sub WITH (overwrite_iceberg_data)")
		p.OnSerac("ALTER SUBSCRIPTION sub ADD PUBLICATION more")
		p.Sync()
		p.RequireEqual("t", "u")
		p.OnSerac("ALTER SUBSCRIPTION sub DROP PUBLICATION more")
		p.OnSerac("INSERT INTO u VALUES (7)")
		p.RequireRefusal("ALTER SUBSCRIPTION sub ADD PUBLICATION more", "55000")
	})
	run("the old publication may go once the command has returned", func(t *testing.T, p *harness.Pair) {
		p.OnPublisher("CREATE PUBLICATION young FOR TABLE t; INSERT INTO t SELECT generate_series(2, 20000)")
		p.OnSerac("ALTER SUBSCRIPTION sub SET PUBLICATION young")
		p.OnPublisher("DROP PUBLICATION pub; INSERT INTO t VALUES (0)")
		p.Sync()
		p.RequireEqual("t")
		require.Zero(t, p.RecopyCount())
	})
	run("another row filter has the table copied", func(t *testing.T, p *harness.Pair) {
		p.RequireMajor(15)
		p.OnPublisher("INSERT INTO t VALUES (7); CREATE PUBLICATION filtered FOR TABLE t WHERE (id > 5)")
		p.OnSerac("ALTER SUBSCRIPTION sub SET PUBLICATION filtered WITH (refresh = false)")
		p.Sync()
		require.Equal(t, "7", p.OnSerac("TABLE t"))
	})
	run("a wrong database costs no copy", func(t *testing.T, p *harness.Pair) {
		p.OnSerac("ALTER SUBSCRIPTION sub CONNECTION '" + p.Postgres.URL("postgres") + "'")
		require.Contains(t, p.RequireSyncFails("55000").Hint, "database")
		p.OnSerac("ALTER SUBSCRIPTION sub CONNECTION '" + p.Connection + "'")
		p.Sync()
		require.Equal(t, "t ready", p.OnSerac(tableStates))
		require.Zero(t, p.RecopyCount())
	})
}

func TestASubscriptionIsMadeBeforeItsSlotAndPublication(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.Subscribe("connect = false")
	p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
	require.Contains(t, p.RequireSyncFails("42704").Hint, "pg_create_logical_replication_slot")
	p.OnPublisher("SELECT pg_create_logical_replication_slot('sub', 'pgoutput')")
	p.OnPublisher("CREATE TABLE early (id int); INSERT INTO early VALUES (1)")
	p.OnPublisher(twoTables)
	p.OnSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
	p.OnPublisher("INSERT INTO t VALUES (2)")
	p.Sync()
	p.RequireEqual("t")
}

func TestASlotMadeBeforehandGivesItsBacklog(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(twoTables)
	p.OnPublisher("SELECT pg_create_logical_replication_slot('prepared', 'pgoutput')")
	p.OnPublisher("INSERT INTO t VALUES (2)")
	p.Subscribe("create_slot = false", "slot_name = prepared", "copy_data = false")
	p.Sync()
	require.Equal(t, "2", p.OnSerac("TABLE t"))
}

func TestTargetSchemasKeepTenantsApart(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(twoTables + `; CREATE SCHEMA other; CREATE TABLE other.t (id int PRIMARY KEY);
		CREATE PUBLICATION second FOR TABLE other.t`)
	const create = `CREATE SUBSCRIPTION %s CONNECTION '%s' PUBLICATION %s
		WITH (create_tables_using = 'iceberg', target_schema = '%s')`
	p.RequireRefusal(fmt.Sprintf(create, "a", p.Publisher, "pub, second", "One"), "42P07")
	p.RequireRefusal(fmt.Sprintf(create, "a", p.Publisher, "pub", "pg_catalog"), "22023")
	p.OnSerac(fmt.Sprintf(create, "a", p.Publisher, "pub", "One"))
	p.OnSerac(fmt.Sprintf(create, "b", p.Publisher, "pub", "two"))
	p.RequireRefusal("ALTER SUBSCRIPTION b ADD PUBLICATION second", "42P07")
	p.RequireRefusal("ALTER SUBSCRIPTION b SET (target_schema = 'three')", "42601")
	p.OnPublisher("INSERT INTO t VALUES (2)")
	require.Equal(t, "3|3", p.OnSerac(`SELECT serac.sync('a'); SELECT serac.sync('b');
		SELECT (SELECT sum(id) FROM "One".t), sum(id) FROM two.t`))
	require.Equal(t, "a|One|public\nb|two|public", p.OnSerac(`SELECT subscription_name, schema_name, source_schema
		FROM serac.tables ORDER BY 1`))
}
