package postgres

import (
	"net"
	"syscall"
	"time"
)

const (
	// A read of less than a packet proves that the publisher has nothing queued, so a pause cannot hold it up at once.
	crumbBytes = 1024
	// A pause follows this many such reads, none of which had to wait for a lull.
	crumbsPerPause = 4
	lull           = 2 * time.Millisecond

	// The least buffers of a network connection hold what a publisher sends in this time.
	networkPause = time.Millisecond
	// On loopback the publisher's process also does the receiving side's work for each packet. Behind a narrow window
	// its messages gather in its send buffer, which has megabytes there, and leave together.
	loopbackPause       = 30 * time.Millisecond
	loopbackWindowBytes = 32 << 10
)

// pacer lets a stream's messages gather. A walsender sends each by itself, and to take them one by one costs
// both sides more than all their other work. A nil pacer does nothing.
type pacer struct {
	conn   syscall.RawConn
	pause  time.Duration
	crumbs int
}

// newPacer returns nil for a Unix socket, whose buffer holds too few messages for any pause.
func newPacer(conn net.Conn) *pacer {
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	p := &pacer{conn: raw, pause: networkPause}
	if peer, _ := tcp.RemoteAddr().(*net.TCPAddr); peer.AddrPort().Addr().IsLoopback() && tcp.SetReadBuffer(loopbackWindowBytes) == nil {
		p.pause = loopbackPause
	}
	return p
}

func (p *pacer) beforeRead() {
	if p == nil {
		return
	}
	if p.crumbs == crumbsPerPause {
		p.crumbs = 0
		time.Sleep(p.pause)
	}
	p.wakeAt(1)
}

func (p *pacer) afterRead(bytes int, waited time.Duration) {
	if p == nil {
		return
	}
	// Go's poller would wake for every packet, though nobody is reading.
	p.wakeAt(socketBufferBytes)
	if waited > lull {
		p.crumbs = 0
	} else if bytes < crumbBytes {
		p.crumbs++
	}
}

// wakeAt is only advice. It fails on a closed socket, which the next read reports.
func (p *pacer) wakeAt(bytes int) {
	_ = p.conn.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes) })
}
