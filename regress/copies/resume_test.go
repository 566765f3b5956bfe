package copies

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"serac/regress/harness"
)

// At slowRate a copy of the orders takes ten seconds, so a share of the bytes stands for a time. On a busy machine
// less is read in a second, and so less is lost.
const slowRate = orderBytes / 10

func kill(s *shop) {
	s.Serac.Kill()
	s.Serac.Start()
}

func cutConnections(s *shop) { s.Relay.Cut() }

func alterSubscription(s *shop) { s.Set("commit_size = '100MB'") }

func loseStaging(s *shop) {
	s.Serac.Kill()
	require.NoError(s.T, os.RemoveAll(filepath.Join(s.Serac.Dir, "staging")))
	s.Serac.Start()
}

// resumesAfter lets a fault come after eight seconds of reading, of which it may cost five.
func resumesAfter(fault func(*shop)) func(*shop) {
	return func(s *shop) {
		s.createOrders("orders", orderRows, "")
		s.Subscribe(fmt.Sprint("copy_rate = ", slowRate), "commit_interval = '1s'")
		// The slot moves past these changes, to rows that were read and to rows that were not, before the fault.
		s.awaitSent(3 * slowRate)
		s.OnPublisher(`UPDATE orders SET amount = -1 WHERE id IN (1, 9999); DELETE FROM orders WHERE id IN (2, 9998);
			UPDATE orders SET id = -id WHERE id = 9997; UPDATE orders SET id = 20000 WHERE id = 3`)
		s.awaitSent(8 * slowRate)
		require.Equal(s.T, "copying", s.status("orders", "state"))
		fault(s)
		s.OnPublisher("UPDATE orders SET amount = -2 WHERE id IN (4, 9996)")
		s.finishCopy("orders")
		require.Less(s.T, float64(s.Relay.Sent())/orderBytes, 1.55)
	}
}

func resumesAfterATakeover(s *shop) {
	s.Serac.Kill()
	s.Catalog = harness.StartPostgresCatalog(s.T, nil)
	flags := []string{"--catalog", s.Catalog.URL, "--warehouse", s.T.TempDir(), "--lease-time", "2s"}
	first := harness.StartSerac(s.T, flags...)
	second := harness.NewSerac(s.T, append(flags, "--secret-key-file", filepath.Join(first.Dir, "secret.key"))...)
	s.Serac = first
	resumesAfter(func(s *shop) {
		first.Kill()
		second.Start()
		s.Serac = second
		s.awaitSent(s.Relay.Sent() + slowRate/2)
	})(s)
}
