package measure

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMedianLeavesItsInputAlone(t *testing.T) {
	values := []float64{9, 1, 4, 2}
	require.Equal(t, 4.0, Median(values))
	require.Equal(t, 2.0, Median(values[1:]))
	require.Equal(t, []float64{9, 1, 4, 2}, values)
}
