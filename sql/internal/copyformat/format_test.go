package copyformat

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRowsAreWrittenAndReadBack(t *testing.T) {
	values := [][]byte{[]byte("a,\"b\"\n"), nil, {}}
	for options, encoded := range map[string]string{
		"FORMAT text": "a,\"b\"\\n\t\\N\t\n",
		"FORMAT csv":  "\"a,\"\"b\"\"\n\",,\"\"\n",
	} {
		format := formatOf(t, options, []string{"a", "b", "c"})
		require.Equal(t, encoded, string(format.AppendRow(nil, values)))
		decoder := format.NewDecoder(strings.NewReader(encoded + "short\n"))
		decoded, err := decoder.Next()
		require.NoError(t, err)
		require.Equal(t, values, decoded)
		_, err = decoder.Next()
		require.ErrorContains(t, err, `missing data for column "b"`)
	}
}
