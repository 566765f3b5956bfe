package histories

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"serac/regress/harness/history"
)

const ownTypes = `CREATE TYPE mood AS ENUM ('calm', 'wild'); CREATE TYPE pair AS (n int, words text);
	CREATE DOMAIN price AS numeric(8, 2)`

// samples has some values of each type, as format_type spells it, separated by bars.
var samples = map[string]string{
	"boolean": "t|f", "smallint": "0|-32768", "integer": "1|2147483647|-5",
	"bigint": "7|-9223372036854775808", "oid": "4294967295|1",
	"real": "NaN|-0|1.1|-Infinity", "double precision": "0.1|-0|1e-320|NaN",
	"numeric": "1.0|1.00|NaN|1e50|-Infinity", "numeric(6,2)": "0|-9999.99|NaN|0.01",
	"numeric(30,10)": "1e19|-0.0000000001", "price": "9.99|NaN",
	"date": "2030-01-01|0044-03-15 BC|infinity|-infinity", "time without time zone": "00:00|24:00|12:00:00.000001",
	"timestamp without time zone": "1969-12-31 23:59:59.999999|infinity|12000-01-01",
	"timestamp with time zone":    "2030-06-01 12:00+05:45|-infinity",
	"uuid":                        "123e4567-e89b-12d3-a456-426614174000", "bytea": `\x|\x00ff`,
	"text": "|tab\tand\nline\\|größe 🏔|NULL", "character varying(5)": "a|a  ", "character(3)": "a|",
	"jsonb": `{"b": 1.50, "a": [null]}|"x"`, "json": `{"a":1, "a":2}`,
	"interval": "1 day|24 hours|-1 year 2 mons", "inet": "10.0.0.1/8|::1", "tstzrange": "empty|[2030-01-01Z,)",
	"money": "1.5", "bit varying": "|101", "point": "(1.5,2)", "pair": `(1,"a ""b""")|(,)`,
	"integer[]": "{}|{1,NULL}|{{1,2},{3,4}}|[0:0]={5}", "text[]": `{"","NULL",NULL,"a,b}"}|{}`,
	"date[]": "{2030-01-01,infinity}", "numeric(6,2)[]": "{1.5,NaN}|{NULL}",
	"mood": "", "mood[]": "",
}

func (h *postgresHistory) newType() string {
	return history.OneOf(h.History, slices.Sorted(maps.Keys(samples))...)
}

// value returns SQL for a value of a type that depends on an integer.
func (h *postgresHistory) value(kind, by string) string {
	choices := "ARRAY['" + strings.ReplaceAll(samples[kind], "|", "','") + "']"
	switch {
	case kind == "mood":
		choices = "enum_range(NULL::mood)"
	case kind == "mood[]":
		return "enum_range(NULL::mood)"
	case kind == "text" && h.Chance(2):
		return fmt.Sprintf("CASE WHEN %s %% 3 = 0 THEN repeat(md5((%[1]s + %d)::text), 100) END",
			by, h.Random.IntN(100))
	case samples[kind] == "":
		return "NULL"
	}
	// One index is past the end, for a NULL.
	return fmt.Sprintf("(%s)[abs(%s + %d) %% (cardinality(%[1]s) + 1) + 1]::%[4]s",
		choices, by, h.Random.IntN(10), kind)
}

// columns returns the names and types of all but k and j, which are the keys.
func (h *postgresHistory) columns(table string) (names, types []string) {
	for _, column := range h.list(`SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
		WHERE attrelid = '%s'::regclass AND attnum > 0 AND NOT attisdropped AND attname NOT IN ('k', 'j')
			ORDER BY attnum`, table) {
		name, kind, _ := strings.Cut(column, " ")
		names = append(names, name)
		types = append(types, kind)
	}
	return names, types
}

func (h *postgresHistory) isRoot(table string) bool {
	return h.list("SELECT relkind FROM pg_class WHERE relname = '%s'", table)[0] == "p"
}

func (h *postgresHistory) defineTable(table string) {
	columns := "k int NOT NULL, j " + history.OneOf(h.History, "int", "bigint", "numeric", "text") +
		" NOT NULL, big text"
	for range h.Random.IntN(5) {
		columns += ", " + h.NewName("c") + " " + h.newType()
	}
	const full = "; ALTER TABLE # REPLICA IDENTITY FULL"
	const leaves = ` PARTITION BY RANGE (k); CREATE TABLE #_low PARTITION OF # FOR VALUES FROM (MINVALUE) TO (20);
		CREATE TABLE #_high (gone int, LIKE #); ALTER TABLE #_high DROP gone;
		ALTER TABLE # ATTACH PARTITION #_high FOR VALUES FROM (20) TO (5000)`
	shape := history.OneOf(h.History, ", PRIMARY KEY (k))", ", PRIMARY KEY (k))", ", PRIMARY KEY (j, k))",
		", PRIMARY KEY (k))"+full, ", PRIMARY KEY (k) DEFERRABLE)"+full, ")"+full,
		", CONSTRAINT #_j UNIQUE (j)); ALTER TABLE # REPLICA IDENTITY USING INDEX #_j", ", PRIMARY KEY (k))"+leaves,
		", PRIMARY KEY (k))"+leaves+"; ALTER TABLE #_low REPLICA IDENTITY FULL", ", PRIMARY KEY (k))"+leaves+full)
	require.True(h.T,
		h.attempt("%s",
			strings.ReplaceAll("CREATE TABLE # ("+columns+shape+"; ALTER TABLE # ALTER big SET STORAGE EXTERNAL", "#",
				table)), h.Script)
	h.insert(table, 0, 30)
}

func (h *postgresHistory) createTable() {
	table := h.NewName("t")
	h.defineTable(table)
	if h.listed {
		require.True(h.T, h.attempt("ALTER PUBLICATION pub ADD TABLE %s%s", table, h.restriction()))
	}
}

// restriction is a column list or a row filter, or neither.
func (h *postgresHistory) restriction() string {
	switch choice := h.Random.IntN(8); {
	case h.major < 15 || choice > 1:
		return ""
	case choice == 0 && !h.NoRecopies:
		return fmt.Sprintf(" WHERE (k %% 3 <> %d)", h.Random.IntN(3))
	default:
		return " (k, j, big)"
	}
}

func (h *postgresHistory) insert(table string, from, count int) bool {
	names, types := h.columns(table)
	values := []string{"g", "g"}
	for _, kind := range types {
		values = append(values, h.value(kind, "g"))
	}
	return h.attempt("INSERT INTO %s (%s) SELECT %s FROM generate_series(%d, %d) g",
		table, strings.Join(append([]string{"k", "j"}, names...), ", "), strings.Join(values, ", "), from, from+count-1)
}

// write runs one random change of rows. A TRUNCATE forces a new copy if a new column follows it, or, under a partition
// root, new rows.
func (h *postgresHistory) write(table string, mayTruncate bool) bool {
	some := fmt.Sprintf("WHERE abs(k) %% %d = %d", 2+h.Random.IntN(4), h.Random.IntN(2))
	names, types := h.columns(table)
	switch choice := h.Random.IntN(20); {
	case choice < 4:
		return h.insert(table, h.Random.IntN(4000), 1+h.Random.IntN(20))
	case choice < 5:
		return h.insert(table, 1000*(1+h.Random.IntN(4)), 300) // enough to be streamed
	case choice < 11 && len(names) > 0:
		i := h.Random.IntN(len(names))
		return h.attempt("UPDATE %s SET %s = %s %s", table, names[i], h.value(types[i], "k"), some)
	case choice < 15:
		return h.attempt("UPDATE %s SET %s", table, history.OneOf(h.History, "k = -k - 1 "+some, "k = k + 500 "+some,
			"k = 29 - k WHERE k < 30", "j = j::numeric + 0.0 + 10000 "+some))
	case choice < 16:
		return h.attempt("INSERT INTO %s SELECT * FROM %[1]s WHERE k BETWEEN 0 AND 5", table)
	case choice < 17:
		return h.attempt(`DELETE FROM %s WHERE (tableoid, ctid) IN (SELECT tableoid, ctid FROM %[1]s
			ORDER BY k, ctid LIMIT 3)`, table)
	case choice < 19 || !mayTruncate:
		return h.attempt("DELETE FROM %s %s", table, some)
	default:
		return h.attempt("TRUNCATE %s", table)
	}
}

func (h *postgresHistory) transaction(table string) {
	h.attempt("BEGIN")
	for range 1 + h.Random.IntN(5) {
		h.attempt("SAVEPOINT s")
		if !h.write(table, !h.NoRecopies || !h.isRoot(table)) || h.Chance(4) {
			h.attempt("ROLLBACK TO s")
		}
		if h.Chance(3) {
			h.attempt("RELEASE s")
		}
		table = history.OneOf(h.History, table, table, history.OneOf(h.History, h.tables()...))
	}
	h.attempt("%s", history.OneOf(h.History, "COMMIT", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK"))
}

// interleave holds a large transaction open while another commits.
func (h *postgresHistory) interleave(table string) {
	// Let copies finish first: that of a table without a key would wait for the open transaction.
	h.Command("SELECT serac.sync('sub')")
	h.attempt("BEGIN")
	if !h.insert(table, 4500, 300) {
		h.attempt("ROLLBACK")
		return
	}
	h.attempt("PREPARE TRANSACTION 'open'")
	h.insert(history.OneOf(h.History, h.tables()...), -2000-h.Random.IntN(1000), 300)
	if h.Chance(2) {
		h.Serac.Kill()
		h.Serac.Start()
	}
	h.attempt("%s PREPARED 'open'", history.OneOf(h.History, "COMMIT", "COMMIT", "ROLLBACK"))
}

// alterMetadata makes a change that leaves all values as they are.
func (h *postgresHistory) alterMetadata(table string) {
	names, _ := h.columns(table)
	column := history.OneOf(h.History, append(names, "absent")...)
	switch h.Random.IntN(12) {
	case 0, 1:
		h.attempt("ALTER TABLE %s ADD %s %s", table, h.NewName("c"), h.newType())
	case 2, 3:
		h.attempt("ALTER TABLE %s DROP %s", table, column)
	case 4:
		h.attempt("ALTER TABLE %s RENAME %s TO %s", table, column, h.NewName("c"))
	case 5:
		h.attempt(`ALTER TABLE %s RENAME %s TO x; ALTER TABLE %[1]s RENAME %[3]s TO %[2]s;
			ALTER TABLE %[1]s RENAME x TO %[3]s`, table, column, history.OneOf(h.History, append(names, "absent")...))
	case 6:
		h.attempt("ALTER TABLE %s ALTER %s %s NOT NULL", table, column, history.OneOf(h.History, "SET", "DROP", "DROP"))
	case 7:
		h.widen(table)
	case 8:
		h.attempt("ALTER TABLE %s RENAME TO %s", table, h.NewName("t"))
	case 9:
		h.attempt("ALTER TYPE mood ADD VALUE '%s'", h.NewName("label"))
	case 10:
		if h.isRoot(table) {
			h.attempt(`CREATE TABLE %s PARTITION OF %s FOR VALUES FROM (5000) TO (6000);
				UPDATE %[2]s SET k = k + 5000 WHERE k BETWEEN 0 AND 9`, h.NewName("p"), table)
		} else {
			h.replaceKey(table)
		}
	default:
		h.createTable()
	}
}

func (h *postgresHistory) widen(table string) {
	names, types := h.columns(table)
	for i, kind := range types {
		wider := map[string]string{"numeric(6,2)": "numeric(30,2)", "character varying(5)": "text"}[kind]
		if wider != "" {
			h.attempt("ALTER TABLE %s ALTER %s TYPE %s", table, names[i], wider)
		}
	}
}

func (h *postgresHistory) replaceKey(table string) {
	var drops []string
	for _, name := range h.list(`SELECT conname FROM pg_constraint WHERE conrelid = '%s'::regclass
		AND contype IN ('p', 'u')`, table) {
		drops = append(drops, "DROP CONSTRAINT "+name)
	}
	h.attempt("ALTER TABLE %s %s", table, strings.Join(append(drops,
		history.OneOf(h.History, "REPLICA IDENTITY FULL", "REPLICA IDENTITY DEFAULT, ADD PRIMARY KEY (k)",
			"REPLICA IDENTITY DEFAULT, ADD PRIMARY KEY (j)", "ADD PRIMARY KEY (k, j)")), ", "))
}

// alterUnseen makes a change that may leave the replica wrong and puts nothing into the stream.
func (h *postgresHistory) alterUnseen(table string) {
	names, _ := h.columns(table)
	column := history.OneOf(h.History, append(names, "absent")...)
	kind := h.newType()
	switch choice := h.Random.IntN(16); {
	case choice < 2:
		h.attempt("ALTER TABLE %s ADD %s %s DEFAULT %s",
			table, h.NewName("c"), kind, h.value(kind, history.OneOf(h.History, "0", "(random() * 0)::int")))
	case choice < 4:
		h.attempt("ALTER TABLE %s DROP %s, ADD %[2]s %s", table, column, history.OneOf(h.History, kind, "text"))
	case choice < 6:
		h.attempt("ALTER TABLE %s ALTER %s TYPE %s USING %s", table, column, kind, h.value(kind, "k"))
	case choice < 7:
		h.attempt("VACUUM FULL %s", table)
	case choice < 8:
		h.attempt("ALTER TYPE mood RENAME VALUE '%s' TO '%s'",
			history.OneOf(h.History, h.list("SELECT unnest(enum_range(NULL::mood))")...), h.NewName("label"))
	case choice < 9:
		h.attempt(`ALTER TABLE %s RENAME TO x; ALTER TABLE %s RENAME TO %[1]s;
			ALTER TABLE x RENAME TO %[2]s`, table, history.OneOf(h.History, h.tables()...))
	case choice < 10 && len(h.tables()) > 1:
		h.attempt("DROP TABLE %s", table)
	case choice < 11 && h.listed:
		h.attempt(`ALTER PUBLICATION pub DROP TABLE %s; DELETE FROM %[1]s WHERE k < 3;
			ALTER PUBLICATION pub ADD TABLE %[1]s%s`, table, h.restriction())
	case choice == 14:
		h.attempt(`ALTER PUBLICATION pub SET (publish = 'insert'); DELETE FROM %s WHERE k < 3;
			ALTER PUBLICATION pub SET (publish = 'insert, update, delete, truncate')`, table)
	case choice == 15:
		h.attempt("ALTER TABLE %s ADD %s %s DEFAULT %s; ALTER TABLE %[1]s ALTER %[2]s SET DEFAULT %[5]s",
			table, h.NewName("c"), kind, h.value(kind, "0"), h.value(kind, "1"))
		h.write(table, false)
	case h.isRoot(table):
		leaf := history.OneOf(h.History, append(h.list(`SELECT inhrelid::regclass FROM pg_inherits
			WHERE inhparent = '%s'::regclass ORDER BY inhrelid`, table), "absent")...)
		h.attempt("%s", strings.NewReplacer("#", table, "@", leaf, "$", h.NewName("p")).
			Replace(history.OneOf(h.History, "TRUNCATE @", "DROP TABLE @", "ALTER TABLE # DETACH PARTITION @",
				"TRUNCATE @; INSERT INTO # (k, j) VALUES (1, 1), (21, 21)",
				"CREATE TABLE $ (LIKE #); INSERT INTO $ (k, j) VALUES (7000, 7000); ALTER TABLE # ATTACH PARTITION $ DEFAULT")))
	default:
		h.attempt("ALTER TABLE %s ALTER k TYPE %s", table, history.OneOf(h.History, "int", "bigint"))
	}
}
