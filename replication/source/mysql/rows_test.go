package mysql

import (
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/source/mysql/internal/convert"
)

// newTestBuilder reads rows of three VARCHARs: the table's second column, one that is not replicated, and its first.
func newTestBuilder() (*rowBuilder, []field) {
	table := &followed{}
	table.shape.Schema = "shop"
	table.shape.Name = "t"
	text := row.Type{Kind: row.String}
	table.shape.Columns = []row.Column{{Name: "a", Type: text}, {Name: "b", Type: text}}
	table.shape.Key = []int{0}
	logged := convert.Field{Code: mysql.MYSQL_TYPE_VARCHAR, Meta: 10}
	read := convert.Type{Name: "varchar"}.Logged(logged, row.String, nil)
	return &rowBuilder{table: table}, []field{{read, 1}, {logged.Skipper(), -1}, {read, 0}}
}

func TestARowIsPutInTheTablesOrder(t *testing.T) {
	builder, fields := newTestBuilder()
	rest, err := builder.read(fields, 0, []byte("\x01"+"\x01x"+"\x01a"+"next"))
	require.NoError(t, err)
	require.Equal(t, "next", string(rest))
	require.Equal(t, row.Row{}.Append([]byte("a")).AppendNull(), builder.row())
}

func TestARowThatIsCutShortNamesItsTable(t *testing.T) {
	for data, wanted := range map[string]string{
		"":               `cannot read a row of table "shop.t": the row is cut short`,
		"\x00\x02b":      `cannot read column "b" of table "shop.t": the row is cut short`,
		"\x00\x01b\x02x": `cannot read a row of table "shop.t": the row is cut short`,
	} {
		builder, fields := newTestBuilder()
		builder.adjust = true
		_, err := builder.read(fields, 0, []byte(data))
		var report *pgerror.Error
		require.ErrorAs(t, explain(err, ""), &report)
		require.Equal(t, pgerror.DataCorrupted, report.Code)
		require.Equal(t, wanted, report.Message)
	}
}

func TestTextIsAdjustedOnlyIfThatIsAllowed(t *testing.T) {
	data := []byte("\x03" + "\x01\xff")
	builder, fields := newTestBuilder()
	_, err := builder.read(fields, 0, data)
	require.ErrorContains(t, explain(err, ""), `column "a" of table "shop.t" holds 0xFF`)

	builder.adjust = true
	_, err = builder.read(fields, 0, data)
	require.NoError(t, err)
	require.Equal(t, []adjustment{{column: 0, text: "0xFF"}}, builder.adjusted)
	require.True(t, builder.hasAdjustedKey())
}
