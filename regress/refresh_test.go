package regress

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

const twoTables = `CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY); INSERT INTO t VALUES (1); INSERT INTO u VALUES (1);
	CREATE PUBLICATION pub FOR TABLE t`

const tableStates = "SELECT string_agg(table_name || ' ' || state, ', ' ORDER BY table_name) FROM serac.tables"

func TestTheListOfTablesAndPublicationsChanges(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	run := func(name string, test func(t *testing.T, p *pair)) {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, postgres, nil)
			p.onPublisher(twoTables)
			// Nothing commits by itself, so the commands meet a backlog.
			p.subscribe("commit_interval = '1h'")
			p.sync()
			test(t, p)
		})
	}
	run("a table that changed shape before it was picked up", func(_ *testing.T, p *pair) {
		p.onPublisher("ALTER PUBLICATION pub ADD TABLE u")
		p.onPublisher("INSERT INTO u VALUES (2); TRUNCATE u; INSERT INTO t VALUES (2)")
		p.onPublisher("ALTER TABLE u ADD n int DEFAULT 7; INSERT INTO u VALUES (3)")
		p.onSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		p.onPublisher("UPDATE u SET n = 8")
		p.sync()
		p.requireEqual("t", "u")
	})
	run("a younger publication takes over while disabled", func(_ *testing.T, p *pair) {
		p.onSerac("ALTER SUBSCRIPTION sub DISABLE")
		p.onPublisher("INSERT INTO t VALUES (2)")
		p.onPublisher("CREATE PUBLICATION young FOR TABLE t, u")
		p.onPublisher("INSERT INTO t VALUES (3)")
		p.onSerac("ALTER SUBSCRIPTION sub SET PUBLICATION young WITH (refresh = false); ALTER SUBSCRIPTION sub ENABLE")
		p.onSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		p.sync()
		p.onPublisher("DROP PUBLICATION pub; INSERT INTO t VALUES (4); INSERT INTO u VALUES (4)")
		p.sync()
		p.requireEqual("t", "u")
	})
	run("without a copy, no later change is missed", func(t *testing.T, p *pair) {
		p.onPublisher("CREATE PUBLICATION more FOR TABLE u")
		p.onSerac("ALTER SUBSCRIPTION sub ADD PUBLICATION more WITH (copy_data = false)")
		p.onPublisher("INSERT INTO u VALUES (2)")
		p.onSerac("ALTER SUBSCRIPTION sub DROP PUBLICATION more")
		require.Equal(t, "2", p.onSerac("TABLE u"))
		require.Equal(t, "t ready", p.onSerac(tableStates))
	})
	run("a publication is dropped at the source first", func(t *testing.T, p *pair) {
		p.onPublisher("CREATE PUBLICATION more FOR TABLE u")
		p.onSerac("ALTER SUBSCRIPTION sub ADD PUBLICATION more")
		p.sync()
		p.onPublisher("DROP PUBLICATION more")
		p.onPublisher("INSERT INTO t VALUES (2)")
		p.onSerac("ALTER SUBSCRIPTION sub DROP PUBLICATION more")
		p.sync()
		p.requireEqual("t")
		require.Equal(t, "t ready", p.onSerac(tableStates))
	})
	run("a table leaves, and the others go on", func(t *testing.T, p *pair) {
		p.onPublisher("ALTER PUBLICATION pub ADD TABLE u")
		p.onSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		p.sync()
		p.onPublisher("ALTER PUBLICATION pub DROP TABLE u; INSERT INTO t VALUES (2); INSERT INTO u VALUES (2)")
		p.sync()
		p.requireEqual("t")
		require.Equal(t, "t ready, u unpublished", p.onSerac(tableStates))
		require.Contains(t, p.notices("TABLE u"), "has left the publications")

		p.onPublisher("ALTER PUBLICATION pub ADD TABLE u")
		p.onSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		p.sync()
		p.requireEqual("t", "u")

		p.onPublisher("INSERT INTO u VALUES (3); DROP TABLE u")
		p.onSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
		require.Equal(t, "1\n2\n3", p.onSerac("TABLE u ORDER BY 1"))
	})
	run("overwrite_iceberg_data holds for one refresh", func(_ *testing.T, p *pair) {
		p.onPublisher("CREATE PUBLICATION more FOR TABLE u")
		p.onSerac("CREATE TABLE u USING iceberg AS SELECT 7 AS id")
		p.requireRefusal("ALTER SUBSCRIPTION sub ADD PUBLICATION more", "55000")
		p.onSerac("ALTER SUBSCRIPTION sub WITH (overwrite_iceberg_data)")
		p.onSerac("ALTER SUBSCRIPTION sub ADD PUBLICATION more")
		p.sync()
		p.requireEqual("t", "u")
		p.onSerac("ALTER SUBSCRIPTION sub DROP PUBLICATION more")
		p.onSerac("INSERT INTO u VALUES (7)")
		p.requireRefusal("ALTER SUBSCRIPTION sub ADD PUBLICATION more", "55000")
	})
	run("the old publication may go once the command has returned", func(t *testing.T, p *pair) {
		p.onPublisher("CREATE PUBLICATION young FOR TABLE t; INSERT INTO t SELECT generate_series(2, 20000)")
		p.onSerac("ALTER SUBSCRIPTION sub SET PUBLICATION young")
		p.onPublisher("DROP PUBLICATION pub; INSERT INTO t VALUES (0)")
		p.sync()
		p.requireEqual("t")
		require.Zero(t, p.copiesAgain())
	})
	run("another row filter has the table copied", func(t *testing.T, p *pair) {
		p.requireMajor(15)
		p.onPublisher("INSERT INTO t VALUES (7); CREATE PUBLICATION filtered FOR TABLE t WHERE (id > 5)")
		p.onSerac("ALTER SUBSCRIPTION sub SET PUBLICATION filtered WITH (refresh = false)")
		p.sync()
		require.Equal(t, "7", p.onSerac("TABLE t"))
	})
	run("a wrong database costs no copy", func(t *testing.T, p *pair) {
		p.onSerac("ALTER SUBSCRIPTION sub CONNECTION '" + p.postgres.URL("postgres") + "'")
		require.Contains(t, p.requireSyncFails("55000").Hint, "database")
		p.onSerac("ALTER SUBSCRIPTION sub CONNECTION '" + p.connection + "'")
		p.sync()
		require.Equal(t, "t ready", p.onSerac(tableStates))
		require.Zero(t, p.copiesAgain())
	})
}

func TestASubscriptionIsMadeBeforeItsSlotAndPublication(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	p.subscribe("connect = false")
	p.onSerac("ALTER SUBSCRIPTION sub ENABLE")
	require.Contains(t, p.requireSyncFails("42704").Hint, "pg_create_logical_replication_slot")
	p.onPublisher("SELECT pg_create_logical_replication_slot('sub', 'pgoutput')")
	p.onPublisher("CREATE TABLE early (id int); INSERT INTO early VALUES (1)")
	p.onPublisher(twoTables)
	p.onSerac("ALTER SUBSCRIPTION sub REFRESH PUBLICATION")
	p.onPublisher("INSERT INTO t VALUES (2)")
	p.sync()
	p.requireEqual("t")
}

func TestASlotMadeBeforehandGivesItsBacklog(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	p.onPublisher(twoTables)
	p.onPublisher("SELECT pg_create_logical_replication_slot('prepared', 'pgoutput')")
	p.onPublisher("INSERT INTO t VALUES (2)")
	p.subscribe("create_slot = false", "slot_name = prepared", "copy_data = false")
	p.sync()
	require.Equal(t, "2", p.onSerac("TABLE t"))
}

func TestTargetSchemasKeepTenantsApart(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	p.onPublisher(twoTables + "; CREATE SCHEMA other; CREATE TABLE other.t (id int PRIMARY KEY); CREATE PUBLICATION second FOR TABLE other.t")
	const create = "CREATE SUBSCRIPTION %s CONNECTION '%s' PUBLICATION %s WITH (create_tables_using = 'iceberg', target_schema = '%s')"
	p.requireRefusal(fmt.Sprintf(create, "a", p.publisher, "pub, second", "One"), "42P07")
	p.requireRefusal(fmt.Sprintf(create, "a", p.publisher, "pub", "pg_catalog"), "22023")
	p.onSerac(fmt.Sprintf(create, "a", p.publisher, "pub", "One"))
	p.onSerac(fmt.Sprintf(create, "b", p.publisher, "pub", "two"))
	p.requireRefusal("ALTER SUBSCRIPTION b ADD PUBLICATION second", "42P07")
	p.requireRefusal("ALTER SUBSCRIPTION b SET (target_schema = 'three')", "42601")
	p.onPublisher("INSERT INTO t VALUES (2)")
	require.Equal(t, "3|3", p.onSerac(`SELECT serac.sync('a'); SELECT serac.sync('b'); SELECT (SELECT sum(id) FROM "One".t), sum(id) FROM two.t`))
	require.Equal(t, "a|One|public\nb|two|public", p.onSerac("SELECT subscription_name, schema_name, source_schema FROM serac.tables ORDER BY 1"))
}
