package queries

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

const icuDatabase = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'"

func TestCollationsEnumsAndInfinityAreThoseOfTheSource(t *testing.T) {
	harness.UsePostgres18(t)
	p := harness.NewPair(t, testbed.StartPostgres(t, "jit=off"), nil, icuDatabase)
	p.OnPublisher(harness.ReadFile(t, "testdata/source_types/schema.sql") + `CREATE PUBLICATION pub FOR TABLE words,
		orders, periods, versions, parts, keyless`)
	p.Subscribe("schema_changes = 'stop'")
	p.Sync()
	// A row alone in its file has the narrowest bounds.
	for _, change := range []string{
		"UPDATE words SET id = id WHERE id = 8; UPDATE orders SET id = id WHERE id = 6; UPDATE periods SET id = id WHERE id = 1",
		"UPDATE words SET id = id WHERE id = 9; UPDATE periods SET id = id WHERE id = 2",
	} {
		p.OnPublisher(change)
		p.Sync()
	}
	o := &oracle{theirs: harness.Connect(t, p.Publisher).PgConn(), ours: harness.Connect(t, p.SeracAsShop()).PgConn()}
	compareFile := func(t *testing.T, name string, succeeds bool) {
		for _, r := range readQueries(t, "testdata/source_types/"+name) {
			o.expectSame(t, r, succeeds)
		}
	}
	compare := func(t *testing.T, statements ...string) {
		for _, sql := range statements {
			o.expectSame(t, request{sql: sql}, true)
		}
	}

	t.Run("answers", func(t *testing.T) { compareFile(t, "answers.sql", true) })
	t.Run("errors", func(t *testing.T) { compareFile(t, "errors.sql", false) })
	t.Run("infinity", func(t *testing.T) {
		for _, zone := range []string{"America/New_York", "UTC"} {
			o.setZone(t, zone)
			compareFile(t, "infinity.sql", true)
		}
		o.expectSame(t, request{sql: "SELECT d, ts, tz, ds FROM periods", binaryResults: true}, true)
		lowestDate := []byte{0x80, 0, 0, 0}
		o.expectSame(t, request{
			sql:             "SELECT id FROM periods WHERE d = $1",
			arguments:       [][]byte{lowestDate},
			binaryArguments: true,
		}, true)
	})
	t.Run("catalogs", func(t *testing.T) {
		require.Equal(t, "w|en-US-x-icu\nbytes|C\nci|nocase\nsv|sv-SE-x-icu", p.OnSerac(`
			SELECT attname, collname FROM pg_attribute JOIN pg_collation c ON c.oid = attcollation
			WHERE attrelid = 'words'::regclass AND attname IN ('w', 'bytes', 'ci', 'sv') ORDER BY attnum`))
	})
	t.Run("an enum in the protocol", func(t *testing.T) {
		described, err := o.ours.Prepare(t.Context(), "", "SELECT s, history FROM orders WHERE s = $1", nil)
		require.NoError(t, err)
		oids := fmt.Sprintf("%d|%d|%d",
			described.Fields[0].DataTypeOID, described.Fields[1].DataTypeOID, described.ParamOIDs[0])
		require.Equal(t, p.OnSerac("SELECT oid, typarray, oid FROM pg_type WHERE typname = 'status'"), oids)
		for _, declared := range []uint32{pgtype.VarcharOID, described.ParamOIDs[0]} {
			const sql = "SELECT min(id) FROM orders WHERE s = $1"
			result := o.ours.ExecParams(t.Context(), sql, [][]byte{[]byte("paid")}, []uint32{declared}, nil, nil).Read()
			require.NoError(t, result.Err)
			require.Equal(t, "3", string(result.Rows[0][0]))
		}
		compare(t, "PREPARE by_status (status) AS SELECT id, s FROM orders WHERE s > $1", "EXECUTE by_status ('paid')")
	})
	t.Run("views and tables of the user", func(t *testing.T) {
		compare(t,
			"CREATE VIEW shown AS SELECT id, sv, ci, id::text || w AS made FROM words",
			"SELECT id, ci = 'BOB', made < '2a' FROM shown ORDER BY sv, id",
			"CREATE TABLE kept AS SELECT id, w, sv, ci, doc->>'w' AS made FROM words",
			"SELECT id, ci = 'BOB', made < 'B', sv > 'z' FROM kept ORDER BY w, id",
			"CREATE TABLE kept_periods AS SELECT * FROM periods WHERE id > 1",
			"SELECT d, tz::date, extract(year FROM ts), ds FROM kept_periods",
			`CREATE TABLE own (x text COLLATE "sv-x-icu", s status)`,
			"INSERT INTO own VALUES ('ä', 'new'), ('z', 'draft'), ('A', 'shipped')",
			"SELECT x, s > 'new' FROM own ORDER BY x",
		)
	})
	t.Run("infinity in a partition of the user's", func(t *testing.T) {
		p.OnSerac(`CREATE TABLE hourly USING iceberg WITH (partition_by = 'hour(ts)') AS SELECT id, ts
			FROM periods WHERE id < 4`)
		require.Equal(t, "2", p.OnSerac("SELECT id FROM hourly WHERE ts < '2000-01-01'"))
		require.Equal(t, "1", p.OnSerac("SELECT id FROM hourly WHERE ts > '2030-01-01'"))
	})
	t.Run("later changes", func(t *testing.T) {
		p.OnPublisher("ALTER TYPE status ADD VALUE 'packed' BEFORE 'shipped'")
		p.Sync()
		compare(t, "SELECT enum_range(NULL::status)::text, count(*) FROM orders WHERE s < 'packed'")
		p.OnPublisher("ALTER TYPE status ADD VALUE 'wished' BEFORE 'draft'")
		p.OnPublisher("INSERT INTO orders (id, s) VALUES (41, 'wished'), (42, 'packed')")
		p.OnPublisher(`ALTER TABLE words ALTER bytes TYPE text COLLATE natural_order`)
		p.Sync()
		compare(t,
			"SELECT id FROM orders ORDER BY s, id",
			"SELECT id FROM parts WHERE s > 'wished'",
			"SELECT id FROM words ORDER BY bytes, id",
			"INSERT INTO own VALUES ('b', 'wished')",
			"SELECT x FROM own ORDER BY s",
		)
		p.OnSerac("ALTER SUBSCRIPTION sub SET (schema_changes = 'apply')")
		p.OnPublisher("ALTER TABLE periods RENAME d TO day")
		p.Sync()
		compare(t, "SELECT day, never FROM periods")
		p.OnPublisher("ALTER TABLE versions RENAME code TO name; DELETE FROM versions WHERE since = '2021-01-01Z'")
		p.Sync()
		compare(t, "SELECT * FROM versions")
		require.Zero(t, p.RecopyCount())
	})
}
