package mysql

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"serac/internal/testbed"
	"serac/regress/harness/history"
	"serac/regress/harness/source"
)

func TestMySQLHistoriesOfLargeTables(t *testing.T) {
	needWholeMySQL(t)
	server := testbed.StartMySQL(t, "max_connections=1000", "max_binlog_size=4M")
	history.PlayInGroups(t, func(t *testing.T, random *rand.Rand) *source.Database {
		d := source.OnMySQL(t, server)
		if random.IntN(2) == 0 {
			d.OnPublisher("GRANT LOCK TABLES ON " + d.Publication + ".* TO " + d.Reader)
		}
		return d
	}, mysqlDialect{})
}

type mysqlDialect struct{}

func (mysqlDialect) Create(t *history.Table) {
	columns := fmt.Sprintf("k %s NOT NULL, j varchar(20) %s NOT NULL, n int, big text, %s",
		history.OneOf(t.History, "int", "bigint"),
		history.OneOf(t.History, "", "COLLATE utf8mb4_bin", "CHARACTER SET latin1"),
		"mood enum('calm', 'wild') DEFAULT 'calm'")
	if t.Key != nil {
		columns += ", PRIMARY KEY (" + strings.Join(t.Key, ", ") + ")"
	}
	t.Must("CREATE TABLE # (%s) %s", columns, partitioning(t))
	// The other groups on the server would have to read these rows in the log.
	t.Must("SET sql_log_bin = 0")
	t.FillFirst()
	t.Must("SET sql_log_bin = 1")
}

func partitioning(t *history.Table) string {
	if !t.Partitioned {
		return ""
	}
	var partitions []string
	for number := range history.KeyLimit / history.PartitionKeys {
		partitions = append(partitions,
			fmt.Sprintf("PARTITION p%d VALUES LESS THAN (%d)", number, (number+1)*history.PartitionKeys))
	}
	return "PARTITION BY RANGE (k) (" + strings.Join(partitions, ", ") + ")"
}

// Tidy changes the estimates by which a copy is planned.
func (mysqlDialect) Tidy(t *history.Table) { t.Must("ANALYZE TABLE #") }

func (mysqlDialect) Migrate(t *history.Table) {
	if t.Partitioned && t.Chance(2) {
		migratePartition(t)
		return
	}
	switch t.Random.IntN(11) {
	case 0, 1, 2:
		t.AddColumn(history.OneOf(t.History, "int DEFAULT 7", "varchar(9) NOT NULL DEFAULT 'old'", "bigint",
			"decimal(6, 2) DEFAULT 1.5", "enum('a', 'b') DEFAULT 'b'", "date DEFAULT '2030-01-01'"))
	case 3:
		t.AddColumn("int DEFAULT (mod(k, 7))")
	case 4:
		t.DropOrRenameColumn()
	case 5:
		t.Must("ALTER TABLE # MODIFY %s", history.OneOf(t.History, "n int", "n bigint", "n decimal(12, 0)",
			"k bigint NOT NULL", "mood enum('wild', 'calm') DEFAULT 'calm'", "mood varchar(9) DEFAULT 'calm'"))
	case 6:
		// This cuts the large values.
		t.Must("SET sql_mode = ''; ALTER TABLE # MODIFY big varchar(%d)", 2000+t.Random.IntN(99))
		t.Must("SET sql_mode = DEFAULT; ALTER TABLE # MODIFY big text")
	case 7:
		t.Must("OPTIMIZE TABLE #")
	case 8:
		t.Must("TRUNCATE #")
		t.Committed()
		t.Must("%s", t.Fill("#", t.Random.IntN(200), 1500))
	default:
		// As gh-ost does it.
		t.Must(`CREATE TABLE _#_gho LIKE #; INSERT INTO _#_gho SELECT * FROM # WHERE k <> %d;
			UPDATE _#_gho SET n = -1 WHERE k = %d; RENAME TABLE # TO _#_del, _#_gho TO #; DROP TABLE _#_del`,
			t.Spot(), t.Spot())
	}
}

// migratePartition may name one that is gone.
func migratePartition(t *history.Table) {
	number := t.Random.IntN(3)
	first := number * history.PartitionKeys
	switch t.Random.IntN(3) {
	case 0:
		t.Attempt("ALTER TABLE # DROP PARTITION p%d", number)
	case 1:
		t.Attempt("ALTER TABLE # TRUNCATE PARTITION p%d", number)
	default:
		t.Must("CREATE TABLE _#_part LIKE #; ALTER TABLE _#_part REMOVE PARTITIONING; %s",
			t.Fill("_#_part", first, first+500))
		t.Attempt("ALTER TABLE # EXCHANGE PARTITION p%d WITH TABLE _#_part", number)
		t.Must("DROP TABLE _#_part")
	}
}
