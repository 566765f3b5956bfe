package testbed

import (
	"math/rand/v2"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A port is unbound before its server starts and while that restarts, so being free does not make it safe to take.
// Ports therefore come from below the range that the system hands out, and each process has a block of its own.
const (
	firstPort     = 10_000
	portsPerBlock = 400
	blockCount    = 50
)

// portBlock hands out the ports of one block in turn.
type portBlock struct {
	mu sync.Mutex
	// claim listens on the block's first port for the life of the process, which keeps other processes out.
	claim *net.TCPListener
	first int
	turn  int
	// inUse has the ports of the tests that are still running.
	inUse map[int]bool
}

var ownPorts portBlock

// FreePorts returns distinct ports that no other test, in any process, is given until this one ends.
func FreePorts(t testing.TB, count int) (ports []int) {
	t.Helper()
	for range count {
		ports = append(ports, ownPorts.take(t))
	}
	return ports
}

func (b *portBlock) take(t testing.TB) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.claim == nil {
		b.claimBlock(t)
	}
	for range portsPerBlock {
		b.turn++
		port := b.first + b.turn%portsPerBlock
		if !b.inUse[port] && isFree(port) {
			b.inUse[port] = true
			t.Cleanup(func() { b.release(port) })
			return port
		}
	}
	require.FailNow(t, "no port is free")
	return 0
}

func (b *portBlock) release(port int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.inUse, port)
}

func (b *portBlock) claimBlock(t testing.TB) {
	for _, block := range rand.Perm(blockCount) {
		first := firstPort + block*portsPerBlock
		if listener, err := listen(first); err == nil {
			b.claim = listener
			b.first = first
			b.inUse = map[int]bool{}
			return
		}
	}
	require.FailNow(t, "other processes hold all blocks of ports")
}

func isFree(port int) bool {
	listener, err := listen(port)
	return err == nil && listener.Close() == nil
}

func listen(port int) (*net.TCPListener, error) {
	return net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
}
