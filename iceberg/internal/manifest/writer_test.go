package manifest

import (
	"testing"

	spec "github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"serac/iceberg/layout"
)

func TestALargeEditIsSplitAndLosesNoFile(t *testing.T) {
	whole := edit{added: make([]File, fullFiles+1), kept: make([]Listed, 2*fullFiles), removed: make([]Listed, 3)}
	var sizes [][3]int
	for _, part := range whole.split() {
		sizes = append(sizes, [3]int{len(part.added), len(part.kept), len(part.removed)})
	}
	require.Equal(t, [][3]int{{fullFiles, 0, 0}, {1, fullFiles - 1, 0}, {0, fullFiles + 1, 3}}, sizes)
	require.Empty(t, edit{}.split())
}

func TestANewManifestAbsorbsOnlyRecentOnesThatAreNoLarger(t *testing.T) {
	var older []Manifest
	for _, files := range []int{1, 2, 8, 1} {
		file := spec.NewManifestFile(2, "m", 1, 0, 1).Build()
		older = append(older, Manifest{Live: make([]Listed, files), file: file, spec: spec.UnpartitionedSpec})
	}
	e := edit{spec: spec.UnpartitionedSpec}
	added := []File{{Partition: layout.NewPartition(e.spec, nil)}}
	require.Equal(t, older[2:], e.gather(older, added, func(Listed) bool { return false }))
	require.Len(t, e.kept, 3)
}
