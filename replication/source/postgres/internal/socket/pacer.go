package socket

import (
	"net"
	"syscall"
	"time"
)

const (
	// A read of less than a packet proves that the publisher has nothing queued, so a pause cannot hold it up at once.
	smallReadBytes = 1024
	// A pause follows this many small reads in quick succession.
	smallReadsPerPause = 4
	// A read that waits longer than this shows a stream that is nearly idle, where a pause saves nothing.
	idleWait = 2 * time.Millisecond

	// The smallest buffers of a network connection hold what a publisher sends in this time.
	networkPause = time.Millisecond
	// On loopback the publisher's process also does the receiving side's work for each packet. Behind a narrow window
	// its messages gather in its send buffer, which has megabytes there, and leave together.
	loopbackPause       = 30 * time.Millisecond
	loopbackWindowBytes = 32 << 10
)

// pacer lets a stream's messages gather. A walsender sends each by itself, and to take them one by one costs
// both sides more than all their other work. A nil pacer does nothing.
type pacer struct {
	conn       syscall.RawConn
	pause      time.Duration
	smallReads int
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
	peer, _ := tcp.RemoteAddr().(*net.TCPAddr)
	if !peer.AddrPort().Addr().IsLoopback() {
		return p
	}
	if err := tcp.SetReadBuffer(loopbackWindowBytes); err == nil {
		p.pause = loopbackPause
	}
	return p
}

func (p *pacer) beforeRead() {
	if p == nil {
		return
	}
	if p.smallReads == smallReadsPerPause {
		p.smallReads = 0
		time.Sleep(p.pause)
	}
	p.wakeAt(1)
}

func (p *pacer) afterRead(bytes int, waited time.Duration) {
	if p == nil {
		return
	}
	// Go's poller would wake for every packet, though nobody is reading.
	p.wakeAt(bufferBytes)
	if waited > idleWait {
		p.smallReads = 0
	} else if bytes < smallReadBytes {
		p.smallReads++
	}
}

// wakeAt sets how many bytes must have arrived before the socket counts as readable. That only fails on a closed
// socket, which the next read reports.
func (p *pacer) wakeAt(bytes int) {
	_ = p.conn.Control(func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes)
	})
}
