package convert

import (
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/source"
)

// newTestBuilder reads rows of three VARCHARs: the table's second column, one that is not replicated, and its first.
func newTestBuilder() (*RowBuilder, []ColumnReader) {
	table := &source.Table{}
	table.Schema = "shop"
	table.Name = "t"
	text := row.Type{Kind: row.String}
	table.Columns = []row.Column{{Name: "a", Type: text}, {Name: "b", Type: text}}
	table.Key = []int{0}
	logged := Field{Code: mysql.MYSQL_TYPE_VARCHAR, Meta: 10}
	read := Type{Name: "varchar"}.Logged(logged, row.String, nil)
	return &RowBuilder{Table: table}, []ColumnReader{{read, 1}, {logged.Skipper(), -1}, {read, 0}}
}

func TestARowIsPutInTheTablesOrder(t *testing.T) {
	builder, fields := newTestBuilder()
	rest, err := builder.Read(fields, 0, []byte("\x01"+"\x01x"+"\x01a"+"next"))
	require.NoError(t, err)
	require.Equal(t, "next", string(rest))
	require.Equal(t, row.Row{}.Append([]byte("a")).AppendNull(), builder.Row())
}

func TestARowThatIsCutShortNamesItsTable(t *testing.T) {
	for data, wanted := range map[string]string{
		"":               `cannot read a row of table "shop.t": the row is cut short`,
		"\x00\x02b":      `cannot read column "b" of table "shop.t": the row is cut short`,
		"\x00\x01b\x02x": `cannot read a row of table "shop.t": the row is cut short`,
	} {
		builder, fields := newTestBuilder()
		builder.Adjust = true
		_, err := builder.Read(fields, 0, []byte(data))
		var report *pgerror.Error
		require.ErrorAs(t, Explain(err, ""), &report)
		require.Equal(t, pgerror.DataCorrupted, report.Code)
		require.Equal(t, wanted, report.Message)
	}
}

func TestTextIsAdjustedOnlyIfThatIsAllowed(t *testing.T) {
	data := []byte("\x03" + "\x01\xff")
	builder, fields := newTestBuilder()
	_, err := builder.Read(fields, 0, data)
	require.ErrorContains(t, Explain(err, ""), `column "a" of table "shop.t" holds 0xFF`)

	builder.Adjust = true
	_, err = builder.Read(fields, 0, data)
	require.NoError(t, err)
	require.Equal(t, []adjustment{{column: 0, text: "0xFF"}}, builder.adjusted)
	require.True(t, builder.HasAdjustedKey())
}
