package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/replication/source"
)

const (
	byName  = "; CREATE PUBLICATION pub FOR TABLE t"
	ofAll   = "; CREATE PUBLICATION pub FOR ALL TABLES"
	viaRoot = "; CREATE PUBLICATION pub FOR TABLE t WITH (publish_via_partition_root)"
	archive = viaRoot + "; ALTER PUBLICATION pub SET (publish = 'insert, update, delete')"

	withToast    = "CREATE TABLE t (id int PRIMARY KEY, n int, note text); INSERT INTO t VALUES (1, 1, 'a')"
	withoutToast = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)"
	withEnum     = `CREATE TYPE mood AS ENUM ('sad', 'ok');
		CREATE TABLE t (id int PRIMARY KEY, m mood, ms mood[]); INSERT INTO t VALUES (1, 'sad', '{}')`
	withComposite = `CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE pair AS (m mood, n int);
		CREATE TABLE t (id int PRIMARY KEY, p pair)`
	byRange = `CREATE TABLE t (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
		CREATE TABLE t0 PARTITION OF t FOR VALUES FROM (MINVALUE) TO (-5);
		CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (-5) TO (10);
		CREATE TABLE t2 PARTITION OF t FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (-9), (1), (11)`
	byLevels = `CREATE TABLE t (land text, day date, PRIMARY KEY (land, day)) PARTITION BY LIST (land);
		CREATE TABLE a PARTITION OF t FOR VALUES IN ('it''s', 'a, b)') PARTITION BY RANGE (day);
		CREATE TABLE a1 PARTITION OF a FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');
		CREATE TABLE a2 PARTITION OF a FOR VALUES FROM ('2021-01-01') TO (MAXVALUE);
		CREATE TABLE b PARTITION OF t FOR VALUES IN ('b') PARTITION BY HASH (day);
		CREATE TABLE b1 PARTITION OF b FOR VALUES WITH (MODULUS 1, REMAINDER 0)`
)

type lines = []string

// migrationCase is what a review and the stream must make of some statements. A Rewritten table is followed in doubt.
type migrationCase struct {
	schema     string
	statements lines
	outcome    source.Outcome
	migration  lines
	rewrote    []int
	suspicion  string
	unproved   bool
	changes    lines
	// stale is a part of the reason why the stream or the recheck fails.
	stale string
}

var defaultCases = map[string]migrationCase{
	"constants": {
		schema: withToast + byName,
		statements: lines{
			"INSERT INTO t VALUES (2, 2, 'b')",
			`ALTER TABLE t ADD a bool DEFAULT false, ADD b text DEFAULT '', ADD c text[] DEFAULT '{"x,y",NULL}',
				ADD d numeric(5, 2) DEFAULT 1.5, ADD e jsonb DEFAULT '{"k":  1}', ADD f int`,
			"ALTER TABLE t ALTER a SET DEFAULT true",
			"INSERT INTO t (id, b, c, d, e) VALUES (3, NULL, NULL, NULL, NULL)",
		},
		outcome: source.Migrated,
		migration: lines{
			"default 4 false", "default 5 ", "default 6 [x,y,null]", "default 7 1.50", `default 8 {\k\: 1}`,
		},
		changes: lines{
			`insert 2|2|b|false||[x,y,null]|1.50|{\k\: 1}|null`, "insert 3|null|null|true|null|null|null|null|null",
		},
	},
	"in the key of whole rows": {
		schema: `CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY FULL;
			INSERT INTO t VALUES (1), (2)` + byName,
		statements: lines{"DELETE FROM t WHERE n = 1; ALTER TABLE t ADD d int DEFAULT 7; DELETE FROM t"},
		outcome:    source.Migrated,
		migration:  lines{"default 2 7"},
		changes:    lines{"delete (1|7)", "delete (2|7)"},
	},
	"one that would be adjusted": {
		schema:     withToast + byName,
		statements: lines{"ALTER TABLE t ADD d date DEFAULT 'infinity'"},
		outcome:    source.Rewritten,
		rewrote:    []int{4},
	},
	"one that VACUUM FULL has stored": {
		schema:     withToast + byName,
		statements: lines{"ALTER TABLE t ADD d int DEFAULT 7", "VACUUM FULL t"},
		outcome:    source.Evolved,
		rewrote:    []int{4},
		stale:      "rewritten",
	},
	"on a root": {
		schema: byRange + viaRoot,
		statements: lines{
			"INSERT INTO t VALUES (2)", "ALTER TABLE t ADD d int DEFAULT 7",
			"CREATE TABLE t3 PARTITION OF t FOR VALUES FROM (20) TO (30)",
		},
		outcome:   source.Migrated,
		migration: lines{"default 3 7"},
		changes:   lines{"insert 2|null|7"},
	},
	"on leaves that disagree": {
		schema: byRange + viaRoot,
		statements: lines{
			"ALTER TABLE t DETACH PARTITION t2", "ALTER TABLE t ADD d int DEFAULT 7",
			"ALTER TABLE t2 ADD d int DEFAULT 8", "ALTER TABLE t ATTACH PARTITION t2 FOR VALUES FROM (10) TO (20)",
		},
		outcome: source.Rewritten,
	},
	"volatile": {
		schema:     withToast + byName,
		statements: lines{"UPDATE t SET n = 2", "ALTER TABLE t ADD token uuid DEFAULT gen_random_uuid()"},
		outcome:    source.Rewritten,
		rewrote:    []int{4},
		changes:    lines{"update 1|2|a|null"},
	},
	"volatile, without a TOAST table": {
		schema:     withoutToast + byName,
		statements: lines{"ALTER TABLE t ADD r float8 DEFAULT random()"},
		outcome:    source.Rewritten,
		rewrote:    []int{3},
	},
	"volatile, on a root": {
		schema:     byRange + viaRoot,
		statements: lines{"ALTER TABLE t ADD r float8 DEFAULT random()"},
		outcome:    source.Rewritten,
		rewrote:    []int{3},
	},
}

var labelCases = map[string]migrationCase{
	"renamed": {
		schema: withEnum + byName,
		statements: lines{`INSERT INTO t VALUES (2, 'sad', '{ok,NULL,sad}');
			ALTER TYPE mood RENAME VALUE 'sad' TO 'gloomy'; INSERT INTO t VALUES (3, 'gloomy')`},
		outcome:   source.Migrated,
		migration: lines{"labels map[2:map[sad:gloomy] 3:map[sad:gloomy]]"},
		changes:   lines{"insert 2|gloomy|[ok,null,gloomy]", "insert 3|gloomy|null"},
	},
	"reused": {
		schema:     withEnum + byName,
		statements: lines{"ALTER TYPE mood RENAME VALUE 'sad' TO 'x'", "ALTER TYPE mood ADD VALUE 'sad'"},
		outcome:    source.Rewritten,
	},
	"swapped": {
		schema: withEnum + byName,
		statements: lines{`ALTER TYPE mood RENAME VALUE 'sad' TO 'x'; ALTER TYPE mood RENAME VALUE 'ok' TO 'sad';
			ALTER TYPE mood RENAME VALUE 'x' TO 'ok'`},
		outcome: source.Rewritten,
	},
	"reused for a while": {
		schema: withEnum + byName,
		statements: lines{
			"ALTER TYPE mood RENAME VALUE 'sad' TO 'x'", "ALTER TYPE mood ADD VALUE 'sad'",
			"INSERT INTO t VALUES (2, 'sad')", "ALTER TYPE mood RENAME VALUE 'sad' TO 'y'",
		},
		outcome:   source.Migrated,
		migration: lines{"labels map[2:map[sad:x] 3:map[sad:x]]"},
		suspicion: "Several labels",
		stale:     "former name of another",
	},
	"renamed inside a composite": {
		schema:     withComposite + byName,
		statements: lines{"ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'"},
		outcome:    source.Rewritten,
	},
}

var partitionCases = map[string]migrationCase{
	"detached, dropped and truncated": {
		schema: byRange + "; CREATE TABLE t3 PARTITION OF t FOR VALUES FROM (20) TO (MAXVALUE)" + viaRoot,
		statements: lines{
			"INSERT INTO t VALUES (2), (30)", "ALTER TABLE t DETACH PARTITION t0 CONCURRENTLY", "DROP TABLE t1",
			"TRUNCATE t2",
		},
		outcome:   source.Migrated,
		migration: lines{"emptied 1:10..20", "emptied 1:..-5", "emptied 1:-5..10"},
		changes:   lines{"insert 2|null", "insert 30|null"},
	},
	"truncated and filled": {
		schema:     byRange + viaRoot,
		statements: lines{"TRUNCATE t2", "INSERT INTO t VALUES (11)"},
		outcome:    source.Migrated,
		migration:  lines{"refilled 1:10..20"},
		changes:    lines{"insert 11|null"},
	},
	"dropped beside a default one": {
		schema:     byRange + "; CREATE TABLE rest PARTITION OF t DEFAULT" + viaRoot,
		statements: lines{"DROP TABLE t2"},
		outcome:    source.Migrated,
		migration:  lines{"refilled 1:10..20"},
	},
	"the default one dropped": {
		schema:     byRange + "; CREATE TABLE rest PARTITION OF t DEFAULT" + viaRoot,
		statements: lines{"DROP TABLE rest"},
		outcome:    source.Rewritten,
	},
	"moved": {
		schema: byRange + viaRoot,
		statements: lines{`ALTER TABLE t DETACH PARTITION t2; UPDATE t2 SET id = 31;
			ALTER TABLE t ATTACH PARTITION t2 FOR VALUES FROM (30) TO (40)`},
		outcome:   source.Migrated,
		migration: lines{"emptied 1:10..20", "refilled 1:30..40"},
	},
	"moved and dropped": {
		schema: byRange + viaRoot,
		statements: lines{
			"ALTER TABLE t DETACH PARTITION t2", "ALTER TABLE t ATTACH PARTITION t2 FOR VALUES FROM (10) TO (40)",
			"INSERT INTO t VALUES (12), (31)", "DROP TABLE t2",
		},
		outcome:   source.Migrated,
		migration: lines{"emptied 1:10..20"},
		changes:   lines{"insert 12|null"},
		stale:     "other bounds",
	},
	"of two levels": {
		schema:     byLevels + viaRoot,
		statements: lines{"DROP TABLE a1"},
		outcome:    source.Migrated,
		migration:  lines{"emptied 2:2020-01-01..2021-01-01 1:=it's=a, b)"},
	},
	"attached with its own partitions": {
		schema: byLevels + viaRoot,
		statements: lines{
			`CREATE TABLE c (day date NOT NULL, land text NOT NULL) PARTITION BY LIST (day);
			CREATE TABLE c1 PARTITION OF c FOR VALUES IN ('2020-02-02'); INSERT INTO c VALUES ('2020-02-02', 'c')`,
			"ALTER TABLE t ATTACH PARTITION c FOR VALUES IN ('c')",
		},
		outcome:   source.Migrated,
		migration: lines{"refilled 2:=2020-02-02 1:=c"},
	},
	"with an adjusted bound": {
		schema: byLevels + `;
			CREATE TABLE a0 PARTITION OF a FOR VALUES FROM ('-infinity') TO ('2020-01-01')` + viaRoot,
		statements: lines{"DROP TABLE a0"},
		outcome:    source.Rewritten,
	},
	"by hash": {schema: byLevels + viaRoot, statements: lines{"DROP TABLE b1"}, outcome: source.Rewritten},
	"by an expression": {
		schema: `CREATE TABLE t (n int) PARTITION BY LIST ((n % 2)); CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
			ALTER TABLE t1 REPLICA IDENTITY FULL; ALTER TABLE t REPLICA IDENTITY FULL` + viaRoot,
		statements: lines{"DROP TABLE t1"},
		outcome:    source.Rewritten,
	},
	"kept in an archive": {schema: byRange + archive, statements: lines{"DROP TABLE t1", "TRUNCATE t2"}},
	"all truncated through the root": {
		schema:     byRange + viaRoot,
		statements: lines{"TRUNCATE t"},
		outcome:    source.Evolved,
		changes:    lines{"truncate"},
	},
	"filled and truncated at birth": {
		schema: byRange + viaRoot,
		statements: lines{
			"CREATE TABLE t3 PARTITION OF t FOR VALUES FROM (20) TO (30); INSERT INTO t VALUES (21); TRUNCATE t3",
		},
		changes: lines{"insert 21|null"},
		stale:   "filled and truncated",
	},
}

var doubtCases = map[string]migrationCase{
	"promoted": {
		schema: withToast + byName,
		statements: lines{`UPDATE t SET id = 2; ALTER TABLE t ALTER id TYPE bigint; UPDATE t SET n = 3;
			ALTER TABLE t ADD d int DEFAULT 7; DELETE FROM t`},
		outcome: source.Rewritten,
		rewrote: []int{1, 4},
		changes: lines{"update (1) 2|1|a|7", "update 2|3|a|7", "delete (2) 2|null|null|null"},
	},
	"parsed, or kept in a retired column": {
		schema: withToast + byName,
		statements: lines{
			"INSERT INTO t VALUES (2, 20, '1.5'), (3, 30, '1000'), (4, 40, 'x')",
			"ALTER TABLE t ALTER n TYPE text, ALTER note TYPE numeric(4, 1) USING 0",
			"INSERT INTO t VALUES (5, 'y', 2)",
		},
		outcome: source.Rewritten,
		rewrote: []int{2, 3},
		changes: lines{
			"insert 2|20|1.5|20|1.5", "insert 3|30|null|30|1000", "insert 4|40|null|40|x", "insert 5|y|2.0|null|null",
		},
	},
	"under a former key": {
		schema: withToast + byName,
		statements: lines{
			"INSERT INTO t VALUES (2, 20, 'b'); UPDATE t SET note = 'c' WHERE id = 2", "DELETE FROM t WHERE id = 1",
			"ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n), ALTER id TYPE bigint", "DELETE FROM t",
		},
		outcome: source.Rewritten,
		rewrote: []int{1, 2},
		changes: lines{
			"insert 2|20|b", "update 2|20|c", "rekey [0]", "delete (1) 1|null|null", "rekey [1]",
			"delete (20) null|20|null",
		},
	},
	"replaced under its name": {
		schema: withToast + ofAll,
		statements: lines{
			"CREATE TABLE shadow (extra int, n bigint, id int PRIMARY KEY); INSERT INTO shadow VALUES (0, 1, 1)",
			"INSERT INTO t VALUES (2, 20, 'b')", "ALTER TABLE t RENAME TO old; ALTER TABLE shadow RENAME TO t",
			"INSERT INTO old VALUES (9); INSERT INTO t VALUES (5, 30, 3)",
		},
		outcome: source.Rewritten,
		changes: lines{"insert null|20|2|b", "insert 5|30|3|null"},
	},
	"published with the same options": {
		schema:     withToast + byName,
		statements: lines{"TRUNCATE t", "ALTER PUBLICATION pub SET (publish = 'insert, update, delete, truncate')"},
		outcome:    source.Rewritten,
		changes:    lines{"truncate"},
	},
}

var traceCases = map[string]migrationCase{
	"routine work": {
		schema:     withToast + ofAll,
		statements: lines{"VACUUM FULL t", "CLUSTER t USING t_pkey", "GRANT SELECT ON t TO PUBLIC"},
	},
	"unlogged for a while": {
		schema:     withoutToast + ofAll,
		statements: lines{"ALTER TABLE t SET UNLOGGED", "INSERT INTO t VALUES (2)", "ALTER TABLE t SET LOGGED"},
		outcome:    source.Evolved,
		suspicion:  "UNLOGGED",
	},
	"truncated and loaded while unlogged": {
		schema:     withToast + ofAll,
		statements: lines{"TRUNCATE t; ALTER TABLE t SET UNLOGGED; INSERT INTO t VALUES (2); ALTER TABLE t SET LOGGED"},
		outcome:    source.Rewritten,
		changes:    lines{"truncate"},
	},
	"a publication with a new owner": {
		schema:     withToast + "; CREATE ROLE heir SUPERUSER" + byName,
		statements: lines{"ALTER PUBLICATION pub OWNER TO heir"},
		outcome:    source.Evolved,
		suspicion:  "publication was altered",
	},
	"a new label inside a composite": {
		schema:     withComposite + byName,
		statements: lines{"ALTER TYPE mood ADD VALUE 'glad'"},
		outcome:    source.Evolved,
		suspicion:  "new label",
	},
	"columns that may have traded names": {
		schema:     withoutToast + byName,
		statements: lines{"ALTER TABLE t DROP n, ADD b int"},
		outcome:    source.Evolved,
		suspicion:  "other's name",
	},
	"unpublished": {
		schema:     withToast + byName,
		statements: lines{"UPDATE t SET n = 2", "ALTER PUBLICATION pub DROP TABLE t", "VACUUM FULL t"},
		outcome:    source.Unpublished,
		changes:    lines{"update 1|2|a"},
	},
	"rewritten and unpublished": {
		schema: withoutToast + byName,
		statements: lines{
			"ALTER TABLE t ALTER n TYPE int USING n * 100", "INSERT INTO t VALUES (2, 700)",
			"ALTER PUBLICATION pub DROP TABLE t",
		},
		outcome:  source.Unpublished,
		unproved: true,
	},
	"dropped": {
		schema:     withoutToast + byName,
		statements: lines{"INSERT INTO t VALUES (2, 7)", "DROP TABLE t"},
		outcome:    source.Dropped,
		changes:    lines{"insert 2|7"},
	},
	"with the files of another table, as after pg_repack": {
		schema: withToast + byName,
		statements: lines{
			"CREATE TABLE packed AS TABLE t",
			`UPDATE pg_class own SET relfilenode = other.relfilenode, reltoastrelid = other.reltoastrelid
			FROM pg_class other
			WHERE (own.oid, other.oid) IN (('t'::regclass, 'packed'::regclass), ('packed'::regclass, 't'::regclass))`,
		},
		outcome: source.Rewritten,
	},
}

func TestMigrations(t *testing.T) {
	t.Parallel()
	server := testbed.StartPostgres(t, "max_replication_slots=100", "wal_writer_delay=5ms")
	for kind, cases := range map[string]map[string]migrationCase{
		"defaults": defaultCases, "labels": labelCases, "partitions": partitionCases, "doubt": doubtCases,
		"traces": traceCases,
	} {
		for name, c := range cases {
			t.Run(kind+"/"+name, func(t *testing.T) { c.check(subscribe(t, server, c.schema)) })
		}
	}
	t.Run("a truncate needs no review", func(t *testing.T) { checkNewFiles(subscribe(t, server, withoutToast+byName)) })
	t.Run("filled at birth", func(t *testing.T) { checkFilledAtBirth(subscribe(t, server, byRange+viaRoot)) })
	t.Run("a pending detach", func(t *testing.T) { checkPendingDetach(subscribe(t, server, byRange+viaRoot)) })
}

func (c migrationCase) check(m *migrated) {
	diff := m.review(c.statements...)
	require.Nil(m, diff.Unfit)
	require.Equal(m, c.outcome, diff.Outcome, diff.Alteration)
	assert.Equal(m, c.migration, m.migration())
	assert.Equal(m, c.rewrote, diff.Rewrote)
	assert.Equal(m, c.unproved, diff.Unproved)
	assert.Equal(m, c.suspicion == "", diff.Suspicion == "", diff.Suspicion)
	assert.Contains(m, diff.Suspicion, c.suspicion)

	changes, err := m.stream(diff.Outcome == source.Rewritten)
	assert.Equal(m, c.changes, changes)
	if err == nil {
		err = m.commit()
	}
	if c.stale != "" {
		require.ErrorAs(m, err, new(*source.Stale))
		require.ErrorContains(m, err, c.stale)
		return
	}
	require.NoError(m, err)
	if c.outcome != source.Unpublished && c.outcome != source.Dropped {
		again := m.review()
		require.Equal(m, source.Same, again.Outcome, "it is found once")
		require.Empty(m, again.Suspicion)
	}
}

func checkNewFiles(m *migrated) {
	m.review()
	_, err := m.stream(false, "TRUNCATE t")
	require.NoError(m, err)
	require.NoError(m, m.recheck(source.Present))
	m.run("VACUUM FULL t")
	require.ErrorIs(m, m.recheck(source.Present), source.ErrChanged)
	require.Contains(m, m.review().Suspicion, "pg_repack")
}

func checkFilledAtBirth(m *migrated) {
	m.review("CREATE TABLE t3 PARTITION OF t FOR VALUES FROM (20) TO (30)", "INSERT INTO t VALUES (21)")
	_, err := m.stream(false)
	require.NoError(m, err)
	require.NoError(m, m.commit())
	require.NoError(m, m.recheck(source.Present))
	require.NoError(m, m.recheck(source.Present), "a later transaction raises no suspicion")

	m.review(`CREATE TABLE t4 PARTITION OF t FOR VALUES FROM (30) TO (40); INSERT INTO t VALUES (31); TRUNCATE t4;
		INSERT INTO t VALUES (32)`)
	_, err = m.stream(false)
	require.NoError(m, err)
	require.NoError(m, m.commit())
	require.ErrorIs(m, m.recheck(source.Present), source.ErrChanged)
	require.Contains(m, m.review().Suspicion, "transaction that made it")
	_, err = m.stream(false)
	require.NoError(m, err)
	require.NoError(m, m.commit())
	require.Empty(m, m.review().Suspicion)
}

func checkPendingDetach(m *migrated) {
	reader := connect(m.T, m.url)
	reader("BEGIN; SELECT FROM t")
	detacher, err := pgconn.Connect(m.Context(), m.url+"&lock_timeout=50")
	require.NoError(m, err)
	defer func() { _ = detacher.Close(m.Context()) }()
	err = detacher.Exec(m.Context(), "ALTER TABLE t DETACH PARTITION t2 CONCURRENTLY").Close()
	require.ErrorContains(m, err, "lock timeout")
	reader("COMMIT")

	for _, step := range []string{"SELECT", "ALTER TABLE t DETACH PARTITION t2 FINALIZE"} {
		m.review(step)
		require.Equal(m, lines{"emptied 1:10..20"}, m.migration(), step)
		_, err := m.stream(false)
		require.NoError(m, err)
		require.NoError(m, m.commit())
		require.Equal(m, source.Same, m.review().Outcome)
	}
}
