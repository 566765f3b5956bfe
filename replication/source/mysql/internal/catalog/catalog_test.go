package catalog

import (
	"encoding/json"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/mysqltest"
	"serac/replication/source/mysql/internal/statement"
)

func name(table string) statement.Name {
	return statement.Name{Database: mysqltest.Database, Table: table}
}

func survey(t *testing.T, fake *mysqltest.Server, config source.Config) Survey {
	server, conn := fake.Open()
	found, err := NewSelection(server, config).Survey(t.Context(), conn)
	require.NoError(t, err)
	return found
}

func TestPatternsPickTheTables(t *testing.T) {
	fake := mysqltest.Start(t)
	for _, table := range []string{"orders", "orders_old", "users"} {
		fake.Define(table, "id")
	}
	config := fake.Config()
	config.Include = []string{"shop.orders*"}
	config.Exclude = []string{"*_old"}
	require.Equal(t, []statement.Name{name("orders")}, survey(t, fake, config).Definitions.Names())
}

func TestATableThatAppearsDuringASurveyIsProbedToo(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.Define("first", "id")
	fake.Once("SHOW CREATE TABLE", func() { fake.Define("second", "id") })
	fake.Fail("SELECT * FROM `shop`.`second`", mysql.ER_COLUMNACCESS_DENIED_ERROR)
	found := survey(t, fake, fake.Config())
	require.Equal(t, map[statement.Name]Probe{name("first"): {}, name("second"): {Unreadable: true}}, found.Probes)
}

func TestAUniqueKeyServesOnlyWithoutNULLs(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.Define("t", "id", "nullable")
	fake.Answer("STATISTICS", []string{"shop", "t", "a", "nullable"}, []string{"shop", "t", "c", "id"},
		[]string{"shop", "t", "b", "ID"})
	d := survey(t, fake, fake.Config()).Definitions[name("t")]
	require.Equal(t, "b", d.KeyName)
	require.Equal(t, []int{0}, d.Key)
}

func TestAFingerprintKeepsItsStoredForm(t *testing.T) {
	const stored = `{
		"name": {"Database": "shop", "Table": "t"}, "engine": "InnoDB", "key_name": "PRIMARY", "key": [0],
		"columns": [{
			"name": "id", "type": {"name": "int", "full": "int"},
			"nullable": true, "auto_increment": true, "generated": "1", "virtual": true
		}],
		"id": "x", "column_ids": [3], "last_id": 4, "cascades": true, "departed": true,
		"described": {"server": "first", "place": {"file": 1, "offset": 2}, "stamp": 5},
		"former": {"name": {"Database": "shop", "Table": "old"}, "vacated": 6}
	}`
	var f Fingerprint
	require.NoError(t, json.Unmarshal([]byte(stored), &f))
	table, err := f.Describe(nil)
	require.NoError(t, err)
	require.JSONEq(t, stored, string(table.Fingerprint))
}

func TestDroppedColumnsAreRetiredUnderAFreeName(t *testing.T) {
	integer := convert.Type{Name: "int", Full: "int"}
	columns := []Column{{Name: "id", Type: integer}, {Name: "v", Type: integer}}
	earlier := NewFingerprint(&Definition{Columns: columns, Key: []int{0}}, "")
	now := *earlier
	now.ColumnIDs = []int{1, 3}
	table, err := now.Describe(earlier)
	require.NoError(t, err)
	require.Equal(t, []int{1, 3, 2}, table.ColumnIDs)
	require.Equal(t, 1, table.Retired)
	require.Equal(t, "v__2", table.Columns[2].Name)
	require.True(t, table.Columns[0].Identifier)
}
