package metafile

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLocations(t *testing.T) {
	for _, name := range []string{"00012-x.metadata.json", "00012-x.gz.metadata.json", "00012-x.metadata.json.gz"} {
		location := "s3://lake/n/t/metadata/" + name
		require.True(t, Is(location))
		require.EqualValues(t, 12, Number(location))
		require.Equal(t, "s3://lake/n/t", TableFolder(location))
	}
	require.False(t, Is("s3://lake/n/t/metadata/snap-1-x.avro"))
}

func TestTheCurrentSnapshotEndsTheLogWhateverItsTime(t *testing.T) {
	const log = `{"current-snapshot-id":1,"snapshot-log":[%s]}`
	entry := func(id int) string { return fmt.Sprintf(`{"snapshot-id":%d,"timestamp-ms":%[1]d}`, id) }
	sorted, err := sortLists(fmt.Appendf(nil, log, entry(3)+","+entry(1)+","+entry(2)))
	require.NoError(t, err)
	require.JSONEq(t, fmt.Sprintf(log, entry(2)+","+entry(3)+","+entry(1)), string(sorted))
}

func TestBadContentIsAnError(t *testing.T) {
	for _, content := range []string{"", "[]", `{"snapshots":1}`, "\x1f\x8b"} {
		_, err := Parse([]byte(content))
		require.Error(t, err, content)
	}
}
