package copyformat

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	pg_query "github.com/pganalyze/pg_query_go/v5"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
)

var fuzzedOptions = []string{
	`FORMAT text`,
	`FORMAT csv`,
	`FORMAT binary`,
	`DELIMITER '|', NULL '', HEADER`,
	`FORMAT csv, HEADER match, DELIMITER ';', QUOTE '''', ESCAPE '\', NULL 'none'`,
	`FORMAT csv, FORCE_NULL (a)`,
	`FORMAT csv, FORCE_NOT_NULL (a)`,
}

func formatOf(t testing.TB, options string, columns []string) *Format {
	tree, err := pg_query.Parse("COPY t FROM STDIN (" + options + ")")
	require.NoError(t, err)
	format, err := New(tree.Stmts[0].Stmt.GetCopyStmt().Options, columns, true)
	require.NoError(t, err)
	return format
}

// decodeAll returns the rows up to the first error.
func decodeAll(format *Format, input io.Reader) (rows [][][]byte, err error) {
	for decoder := format.NewDecoder(input); ; {
		values, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		row := make([][]byte, len(values))
		for i, value := range values {
			row[i] = bytes.Clone(value)
		}
		rows = append(rows, row)
	}
}

// FuzzDecoder checks that any data gives whole rows or a proper error, however it is cut into messages, and
// that those rows can be written and read again.
func FuzzDecoder(f *testing.F) {
	var formats []*Format
	for _, options := range fuzzedOptions {
		formats = append(formats, formatOf(f, options, []string{"a"}), formatOf(f, options, []string{"a", "b"}))
	}
	for i, format := range formats {
		written := format.Start()
		for _, value := range [][]byte{[]byte("plain"), nil, {}, []byte("\t\r\n\\,;|'\""), []byte(endMarker)} {
			written = format.AppendRow(written, [][]byte{value, value}[:len(format.columns)])
		}
		f.Add(uint8(i), append(written, format.End()...))
		for _, data := range []string{
			byteOrderMark + "a\r\nb\r\\.\n", `\101\x4g\q\`, `"open`, "\\.\nmore",
			binarySignature + "\x00\x00\x00\x00\x00\x00\x00\x01x\x00\x01\x7f",
		} {
			f.Add(uint8(i), []byte(data))
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		format := formats[int(choice)%len(formats)]
		rows, err := decodeAll(format, bytes.NewReader(data))
		if err != nil {
			require.Contains(t, []string{
				pgerror.BadCopyFileFormat, pgerror.ProgramLimitExceeded,
			}, pgerror.From(err, pgerror.InternalError).Code, err)
		}
		trickled, trickledErr := decodeAll(format, iotest.OneByteReader(bytes.NewReader(data)))
		require.Equal(t, rows, trickled)
		require.Equal(t, err, trickledErr)

		written := format.Start()
		for _, row := range rows {
			require.Len(t, row, len(format.columns))
			written = format.AppendRow(written, row)
		}
		reread, err := decodeAll(format, bytes.NewReader(append(written, format.End()...)))
		require.NoError(t, err)
		require.Equal(t, rows, reread)
	})
}
