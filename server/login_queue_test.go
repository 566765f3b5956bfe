package server

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAFullLoginQueueLosesItsOldestAfterTheGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &loginQueue{size: 2, grace: time.Second}
		var evicted []string
		enter := func(name string) (leave func()) {
			leave, err := l.enter(t.Context(), func() { evicted = append(evicted, name) })
			require.NoError(t, err)
			return leave
		}
		began := time.Now()
		enter("silent")
		enter("logs in")()
		enter("slow")
		require.Empty(t, evicted)
		enter("superuser")
		require.Equal(t, []string{"silent"}, evicted)
		require.GreaterOrEqual(t, time.Since(began), l.grace)
	})
}
