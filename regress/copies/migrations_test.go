package copies

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// noRows is the share of a table that stands for no rows at all: a new session's catalogs, and some sums.
const noRows = 0.03

// migration has the statements for each source, or none if it has no such change.
type migration struct {
	name            string
	postgres, mysql string
	// mostRead is a share of the table.
	mostRead float64
}

var tableMigrations = []migration{
	{
		name:     "constant default",
		postgres: "ALTER TABLE orders ADD rank_ int NOT NULL DEFAULT 3",
		mysql:    "ALTER TABLE orders ADD rank_ int NOT NULL DEFAULT 3",
		mostRead: noRows,
	},
	{name: "renamed label", postgres: "ALTER TYPE state RENAME VALUE 'open' TO 'placed'", mostRead: noRows},
	{
		name:     "publication set anew",
		postgres: "ALTER PUBLICATION pub SET (publish_via_partition_root)",
		mostRead: noRows,
	},
	{
		name:     "rewrite that keeps the values",
		postgres: "ALTER TABLE orders ALTER id TYPE bigint",
		mysql:    "ALTER TABLE orders MODIFY state varchar(9)",
		mostRead: 0.1,
	},
	{
		name:     "rewrite of two rows",
		postgres: "ALTER TABLE orders ALTER amount TYPE bigint USING amount + (id IN (17, 8000))::int",
		mysql: `UPDATE orders SET amount = 1000 WHERE id IN (17, 8000); SET sql_mode = '';
			ALTER TABLE orders MODIFY amount tinyint`,
		mostRead: 0.05,
	},
	{
		name:     "rewrite of a whole column",
		postgres: "ALTER TABLE orders ALTER amount TYPE int USING amount * 100",
		mysql:    "ALTER TABLE orders MODIFY amount decimal(6, 2)",
		mostRead: 0.15,
	},
	{
		name:     "volatile default",
		postgres: "ALTER TABLE orders ADD luck int DEFAULT (random() * 1e9)::int",
		mysql:    "ALTER TABLE orders ADD luck int DEFAULT (id * 7)",
		mostRead: 0.15,
	},
	{
		name: "table swapped in",
		postgres: `CREATE TABLE fresh (LIKE orders INCLUDING ALL); ALTER TABLE fresh SET UNLOGGED;
			INSERT INTO fresh SELECT * FROM orders WHERE id <> 40; ALTER TABLE fresh SET LOGGED;
			DROP TABLE orders; ALTER TABLE fresh RENAME TO orders`,
		mysql: `CREATE TABLE _orders_gho LIKE orders;
			SET sql_log_bin = 0; INSERT INTO _orders_gho SELECT * FROM orders WHERE id <> 40; SET sql_log_bin = 1;
			RENAME TABLE orders TO _orders_del, _orders_gho TO orders; DROP TABLE _orders_del`,
		mostRead: 0.05,
	},
}

// partitionMigrations are on five partitions of equal size.
var partitionMigrations = []migration{
	{
		name: "detached",
		// The publication is for all tables that are logged.
		postgres: "ALTER TABLE orders DETACH PARTITION p0; ALTER TABLE p0 SET UNLOGGED",
		mostRead: noRows,
	},
	{name: "dropped", postgres: "DROP TABLE p1", mysql: "ALTER TABLE orders DROP PARTITION p1", mostRead: noRows},
	{name: "truncated", postgres: "TRUNCATE p2", mysql: "ALTER TABLE orders TRUNCATE PARTITION p2", mostRead: noRows},
	{
		name:     "attached",
		postgres: "ALTER TABLE p0 SET LOGGED; ALTER TABLE orders ATTACH PARTITION p0 FOR VALUES FROM (1) TO (2001)",
		mysql: `CREATE TABLE _p LIKE orders; ALTER TABLE _p REMOVE PARTITIONING;
			SET sql_log_bin = 0; ` + fillOrders("_p", 4001, 2000) + `; SET sql_log_bin = 1;
			ALTER TABLE orders EXCHANGE PARTITION p2 WITH TABLE _p`,
		mostRead: 0.27,
	},
}

// migrate has a write before and after each migration.
func (s *shop) migrate(migrations []migration) {
	const write = "UPDATE orders SET amount = amount + 1 WHERE id = 9000"
	for _, m := range migrations {
		statements := s.Either(m.postgres, m.mysql)
		if statements == "" {
			continue
		}
		share := s.shareRead(func() {
			s.OnPublisher(write)
			s.OnPublisher(statements)
			s.OnPublisher(write)
		})
		s.T.Logf("%s: %.3f of the table", m.name, share)
		assert.Less(s.T, share, m.mostRead, m.name)
		s.requireSame("orders")
	}
}

func migrationsReadWhatTheyChanged(s *shop) {
	s.copyOrders(orderRows)
	s.migrate(tableMigrations)
}

func (s *shop) createPartitionedOrders(rows int) {
	size := rows / 5
	var partitions []string
	for i := range 5 {
		partitions = append(partitions, s.Either(
			fmt.Sprintf("CREATE TABLE p%d PARTITION OF orders FOR VALUES FROM (%d) TO (%d)", i, i*size+1, (i+1)*size+1),
			fmt.Sprintf("PARTITION p%d VALUES LESS THAN (%d)", i, (i+1)*size+1)))
	}
	clause := s.Either("; "+strings.Join(partitions, "; "), " ("+strings.Join(partitions, ", ")+")")
	s.createOrders("orders", rows, "PARTITION BY RANGE (id)"+clause)
}

func partitionsAreReadAlone(s *shop) {
	s.createPartitionedOrders(orderRows)
	s.Subscribe()
	s.Sync()
	s.migrate(partitionMigrations)
}

// tableInDoubtKeepsItsState stalls the comparison at the rows that differ.
func tableInDoubtKeepsItsState(s *shop) {
	s.createOrders("other", 1, "")
	s.copyOrders(3000, "commit_interval = '200ms'")
	const totals = "SELECT count(*), sum(amount), sum(length(note)) FROM orders"
	before := s.OnSerac(totals)
	release := s.Relay.Stall(noteMark)
	s.OnPublisher(s.Either("ALTER TABLE orders ALTER note TYPE text USING left(note, 30)",
		"SET sql_mode = ''; ALTER TABLE orders MODIFY note varchar(30)"))
	s.Await("the new values are being read", func() bool { return s.Relay.Stalled() > 0 })
	synced := s.startSync()
	s.OnPublisher("DELETE FROM orders WHERE id = 1; DELETE FROM other")
	s.AwaitOnSerac("SELECT count(*) FROM other", "0")
	require.Equal(s.T, before, s.OnSerac(totals))
	require.Empty(s.T, synced, "serac.sync has not waited")
	release()
	require.NoError(s.T, <-synced)
	s.Sync()
	s.requireSame("orders")
}

// makePartial leaves the replica of orders with the rows up to 10, which its source no longer has.
func (s *shop) makePartial(rows int, options ...string) {
	s.copyOrders(rows)
	s.OnSerac("DROP SUBSCRIPTION sub")
	s.OnPublisher("DELETE FROM orders WHERE id <= 10")
	s.Subscribe(append(options, "copy_data = false", "keep_iceberg_data")...)
	s.Sync()
	require.Equal(s.T, "t", s.status("orders", "partial"))
}

func partialReplicaFollowsMigrations(s *shop) {
	s.makePartial(2000)
	for _, statement := range []string{
		"ALTER TABLE orders ADD rank_ int NOT NULL DEFAULT 3",
		"ALTER TABLE orders ADD luck int DEFAULT " + s.Either("(random() * 1e9)::int", "(id * 7)"),
		s.Either("ALTER TYPE state RENAME VALUE 'open' TO 'placed'", "ALTER TABLE orders MODIFY id bigint"),
		s.Either("ALTER TABLE orders ALTER amount TYPE text USING amount || ' €'",
			"ALTER TABLE orders MODIFY amount text"),
	} {
		s.OnPublisher(statement)
		s.OnPublisher("UPDATE orders SET note = concat(note, '!') WHERE id = 500")
		s.Sync()
		columns := s.OnPublisher(`SELECT column_name FROM information_schema.columns WHERE table_name = 'orders'
			AND table_schema = ` + s.Either("'public'", "database()"))
		s.RequireSameRows("SELECT " + strings.ReplaceAll(columns, "\n", ", ") + " FROM orders WHERE id > 10")
		require.Equal(s.T, "10|10", s.OnSerac("SELECT count(*), count(note) FROM orders WHERE id <= 10"), statement)
	}
	require.Equal(s.T, "ready|t", s.status("orders", "state, partial"))
	require.Equal(s.T, "3|"+s.Either("placed", "open"), s.OnSerac("SELECT rank_, state FROM orders WHERE id = 1"))
	// Nobody knows what the rewrite would have made of these rows, so their values stay under the old field.
	former := s.OnSerac(`SELECT column_name FROM information_schema.columns WHERE table_name = 'orders'
		AND column_name LIKE 'amount\_\_%'`)
	require.Equal(s.T, "55|0", s.OnSerac("SELECT sum("+former+"), count(amount) FROM orders WHERE id <= 10"))
}

func archiveKeepsDroppedPartitions(s *shop) {
	s.createPartitionedOrders(1000)
	s.OnPublisher("ALTER PUBLICATION pub SET (publish = 'insert, update, delete')")
	s.Subscribe()
	s.Sync()
	for _, statement := range []string{
		"DROP TABLE p0",
		"ALTER TABLE orders ADD rank_ int DEFAULT 3",
		"TRUNCATE p1",
		"ALTER TABLE orders ALTER amount TYPE bigint",
	} {
		s.OnPublisher(statement)
		s.Sync()
		require.Equal(s.T, "1000", s.OnSerac("SELECT count(*) FROM orders"), statement)
	}
	s.RequireSameRows("SELECT id, amount, rank_ FROM orders WHERE id > 400")
}
