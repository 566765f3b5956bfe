package histories

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"serac/regress/harness/history"
	"serac/regress/harness/source"
)

func TestHistoriesOfLargeTables(t *testing.T) {
	t.Parallel()
	history.PlayInGroups(t, func(t *testing.T, _ *rand.Rand) *source.Database {
		d := source.OnPostgres(t, "logical_decoding_work_mem=64kB", "jit=off")
		d.OnPublisher("CREATE PUBLICATION pub WITH (publish_via_partition_root)")
		return d
	}, postgresDialect{})
}

type postgresDialect struct{}

func (postgresDialect) Create(t *history.Table) {
	columns := "k int NOT NULL, j text NOT NULL, n int, big text, mood #_mood DEFAULT 'calm'"
	if t.Key != nil {
		columns += ", PRIMARY KEY (" + strings.Join(t.Key, ", ") + ")"
	}
	t.Must("CREATE TYPE #_mood AS ENUM ('calm', 'wild')")
	if t.Partitioned {
		t.Must("CREATE TABLE # (%s) PARTITION BY RANGE (k)", columns)
		for number := -1; number < history.KeyLimit/history.PartitionKeys; number++ {
			t.Must("CREATE TABLE %s PARTITION OF # %s", leafName(number), leafBound(number))
		}
	} else {
		t.Must("CREATE TABLE # (%s)", columns)
	}
	if t.Key == nil || !t.Partitioned && t.Chance(6) {
		t.Must("ALTER TABLE # REPLICA IDENTITY FULL")
	}
	t.Must("ALTER TABLE # ALTER big SET STORAGE EXTERNAL")
	t.FillFirst()
	t.Must("%s #", history.OneOf(t.History, "VACUUM", "VACUUM", "VACUUM ANALYZE"))
	t.Must("ALTER PUBLICATION pub ADD TABLE #")
}

// leafName numbers the partitions from -1, which has the negative keys.
func leafName(number int) string { return fmt.Sprint("#_", number+1) }

func leafBound(number int) string {
	first := number * history.PartitionKeys
	if number < 0 {
		return "FOR VALUES FROM (MINVALUE) TO (0)"
	}
	return fmt.Sprintf("FOR VALUES FROM (%d) TO (%d)", first, first+history.PartitionKeys)
}

// Tidy frees room in pages that a copy may have read already, and can cut off the table's end.
func (postgresDialect) Tidy(t *history.Table) { t.Must("VACUUM #") }

func (postgresDialect) Migrate(t *history.Table) {
	if t.Partitioned && t.Chance(2) {
		migratePartition(t)
		return
	}
	switch t.Random.IntN(13) {
	case 0, 1:
		t.AddColumn(history.OneOf(t.History, "int DEFAULT 7", "text NOT NULL DEFAULT 'old'", "boolean DEFAULT false",
			"numeric(6, 2) DEFAULT 1.5", "#_mood DEFAULT 'wild'", "int[] DEFAULT '{1,NULL}'", "bigint"))
	case 2:
		t.AddColumn(history.OneOf(t.History, "uuid DEFAULT gen_random_uuid()", "int DEFAULT (random() * 2)::int"))
	case 3:
		t.DropOrRenameColumn()
	case 4, 5:
		renameLabels(t)
	case 6, 7:
		t.Must("ALTER TABLE # ALTER n TYPE %s USING n + %s", history.OneOf(t.History, "int", "bigint"),
			history.OneOf(t.History, "0", "1", fmt.Sprintf("(k = %d)::int", t.Spot()), "(mod(k, 500) = 7)::int"))
	case 8:
		// A partition's key cannot be changed.
		t.Attempt("ALTER TABLE # ALTER %s", history.OneOf(t.History, "k TYPE bigint",
			"big TYPE text USING upper(translate(big, '.', 'x')), ALTER big SET STORAGE EXTERNAL"))
	case 9:
		t.Must("VACUUM FULL #")
	case 10:
		// The source refuses it if a partition for those keys is gone.
		t.Attempt("TRUNCATE #; %s", t.Fill("#", t.Random.IntN(200), 1500))
	case 11:
		t.Must("ALTER PUBLICATION pub DROP TABLE #; DELETE FROM # WHERE k = %d; ALTER PUBLICATION pub ADD TABLE #",
			t.Spot())
	default:
		swapTable(t)
	}
}

// renameLabels gives the default label a new name, or lets the two trade theirs.
func renameLabels(t *history.Table) {
	other := t.List("SELECT label FROM unnest(enum_range(NULL::#_mood)) label WHERE label <> 'wild'")[0]
	const rename = "ALTER TYPE #_mood RENAME VALUE '%s' TO '%s';"
	if t.Chance(3) {
		t.Must(rename+rename+rename, "wild", "spare", other, "wild", "spare", other)
	} else {
		t.Must(rename, other, t.NewName("label"))
	}
}

// swapTable puts a table with nearly the same rows in its place.
func swapTable(t *history.Table) {
	if t.Partitioned {
		return
	}
	identity := "DEFAULT"
	if t.Key == nil {
		identity = "FULL"
	}
	t.Must(`CREATE TABLE #_new (LIKE # INCLUDING ALL); ALTER TABLE #_new REPLICA IDENTITY %s;
		INSERT INTO #_new SELECT * FROM # WHERE k <> %d; UPDATE #_new SET n = -1 WHERE k = %d;
		DROP TABLE #; ALTER TABLE #_new RENAME TO #; ALTER PUBLICATION pub ADD TABLE #`, identity, t.Spot(), t.Spot())
}

// migratePartition takes one away, empties it, or attaches one with rows where there is none.
func migratePartition(t *history.Table) {
	number := t.Random.IntN(3)
	leaf := leafName(number)
	first := number * history.PartitionKeys
	attach := fmt.Sprintf("ALTER TABLE # ATTACH PARTITION %s %s", leaf, leafBound(number))
	if t.List("SELECT to_regclass('" + leaf + "') IS NULL")[0] == "t" {
		t.Must("CREATE TABLE %s (LIKE # INCLUDING ALL); %s; %s", leaf, t.Fill(leaf, first, first+500), attach)
		return
	}
	detach := "ALTER TABLE # DETACH PARTITION " + leaf
	t.Must("%s", history.OneOf(t.History,
		"DROP TABLE "+leaf,
		"TRUNCATE "+leaf,
		"TRUNCATE "+leaf+"; "+t.Fill("#", first+200, first+300),
		detach+"; ALTER TABLE "+leaf+" RENAME TO #_"+t.NewName("old"),
		detach+"; UPDATE "+leaf+" SET n = -2 WHERE mod(k, 100) = 0; "+attach,
	))
}
