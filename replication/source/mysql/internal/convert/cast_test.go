package convert

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication/source/mysql/internal/statement"
)

func TestACastKeepsTheValueOrGivesNull(t *testing.T) {
	types := map[string]Type{
		"tinyint":  {Name: "tinyint"},
		"bigint":   {Name: "bigint"},
		"unsigned": {Name: "bigint", Unsigned: true},
		"tenths":   {Name: "decimal", Precision: 3, Scale: 1},
		"cents":    {Name: "decimal", Precision: 9, Scale: 2},
		"wide":     {Name: "decimal", Precision: 50, Scale: 3},
		"float":    {Name: "float", Full: "float"},
		"double":   {Name: "double", Full: "double"},
		"text":     {Name: "varchar", Charset: "utf8mb4", Length: 20},
		"bytes":    {Name: "varbinary", Length: 20},
		"date":     {Name: "date"},
		"datetime": {Name: "datetime"},
		"zoned":    {Name: "timestamp"},
	}
	for _, c := range []struct{ from, value, to, wanted string }{
		{"tinyint", "-3", "bigint", "-3"},
		{"bigint", "-3", "tinyint", "-3"},
		{"bigint", "300", "tinyint", ""},
		{"bigint", "-3", "unsigned", ""},
		{"bigint", "100", "tenths", ""},
		{"tenths", "-1.5", "cents", "-1.5"},
		{"cents", "1.25", "tenths", ""},
		{"cents", "1.25", "wide", "1.25"},
		{"wide", "-2", "bigint", "-2"},
		{"cents", "-0.5", "text", "-0.50"},
		{"cents", "0.1", "double", "0.1"},
		{"float", "0.5", "double", "0.5"},
		{"double", "2.5", "tenths", "2.5"},
		{"text", "12", "unsigned", "12"},
		{"text", "1x", "wide", ""},
		{"text", "a", "bytes", "a"},
		{"bytes", "a", "text", "a"},
		{"date", "1960-01-02", "datetime", "1960-01-02"},
		{"datetime", "2020-01-02", "zoned", ""},
	} {
		from := types[c.from].Constant(statement.Constant{Form: statement.String, Text: c.value})
		require.NotNil(t, from, c)
		wanted := []byte(nullCell)
		if c.wanted != "" {
			wanted = types[c.to].Constant(statement.Constant{Form: statement.String, Text: c.wanted})
		}
		require.EqualValues(t, wanted, types[c.from].CastTo(types[c.to])(nil, from), c)
	}
}
