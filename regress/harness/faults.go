package harness

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// CauseFaults kills or stops Serac, deletes its staging folder and crashes the publisher, in turn. It calls check
// after each fault from the fifth on, by when the tables have been copied.
func (p *Pair) CauseFaults(seed uint64, faults int, crashPublisher, check func()) {
	random := rand.New(rand.NewPCG(seed, 2))
	for fault := range faults {
		// The pauses grow, so that the first faults meet the copy.
		time.Sleep(time.Duration(random.IntN(100+60*fault)) * time.Millisecond)
		switch fault % 5 {
		case 2:
			crashPublisher()
		case 3:
			p.Serac.Kill()
			require.NoError(p.T, os.RemoveAll(filepath.Join(p.Serac.Dir, "staging")))
			p.Serac.Start()
		case 4:
			require.Zero(p.T, p.Serac.Stop(syscall.SIGTERM))
			p.Serac.Start()
			p.Sync()
		default:
			p.Serac.Kill()
			p.Serac.Start()
		}
		if fault >= 4 {
			check()
		}
	}
}
