package mysql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
)

const (
	heartbeatPeriod = 500 * time.Millisecond
	// silenceLimit leaves MariaDB time to search a file for a GTID, during which it sends nothing.
	silenceLimit = time.Minute
	// A finite dump is read to its end within these limits.
	drainBytes = 1 << 20
	drainTime  = time.Second
)

// dump is a connection on which the server sends its log.
type dump struct {
	*binlog.Reader
	conn *connection
	// waits goes up before and after each packet, so it is odd while one is awaited.
	waits atomic.Int64
	// finite is set while the server is going to end it.
	finite bool
}

// dumpRequest starts a dump at a place, or after the known GTIDs unless those are nil.
type dumpRequest struct {
	from  binlog.Place
	known mysql.GTIDSet
	// finite asks the server to end the dump at the end of its log. It counts any other dump as an aborted client,
	// and keeps its thread for a while.
	finite bool
}

// openDump starts one that waits for new events.
func (s *Server) openDump(ctx context.Context, at *state, from binlog.Place, known mysql.GTIDSet) (*dump, error) {
	return s.startDump(ctx, at, dumpRequest{from: from, known: known})
}

// startDump reads up to the description of the first file.
func (s *Server) startDump(ctx context.Context, at *state, request dumpRequest) (*dump, error) {
	conn, err := s.connectAgain(ctx, at)
	if err != nil {
		return nil, err
	}
	d := &dump{conn: conn, Reader: &binlog.Reader{MariaDB: at.mariaDB}}
	d.Packet = d.packet
	if err := request.send(ctx, conn, at); err != nil {
		d.close()
		return nil, err
	}
	described := func() bool { return d.Stamp != 0 }
	if err := s.read(ctx, d, described, func(*binlog.Event) error { return nil }); err != nil {
		d.close()
		return nil, err
	}
	d.finite = request.finite
	return d, nil
}

func (r dumpRequest) send(ctx context.Context, conn *connection, at *state) error {
	// The server ends any other dump that has the same id.
	replicaID := math.MaxInt32 + rand.Uint32N(math.MaxInt32)
	settings := fmt.Sprintf("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "+
		"@mariadb_slave_capability = 4, @master_heartbeat_period = %d, @source_heartbeat_period = %[1]d",
		heartbeatPeriod.Nanoseconds())
	var command []byte
	switch {
	case r.known == nil && r.from.Offset > math.MaxUint32:
		return errGap("the publisher cannot send its binary log from beyond 4 GiB in a file")
	case r.known == nil:
		file := fmt.Sprintf("%s%06d", at.log.base, r.from.File)
		command = binlog.DumpCommand(replicaID, file, r.from.Offset, r.finite)
	case at.mariaDB:
		settings += ", @slave_gtid_strict_mode = 1, @slave_connect_state = " + quoteText(r.known.String())
		command = binlog.DumpCommand(replicaID, "", binlog.FirstOffset, false)
	default:
		command = binlog.DumpGTIDCommand(replicaID, r.known)
	}
	if err := conn.exec(ctx, settings); err != nil {
		return err
	}
	return conn.send(command)
}

func (d *dump) close() {
	if d.finite {
		d.drain()
	}
	d.conn.socket.Close()
	d.Close()
}

// drain waits for the server to hang up, which it does after the last event.
func (d *dump) drain() {
	if err := d.conn.socket.SetDeadline(time.Now().Add(drainTime)); err != nil {
		return
	}
	_, _ = io.CopyN(io.Discard, &d.conn.socket, drainBytes)
}

func (d *dump) packet() ([]byte, error) {
	d.waits.Add(1)
	packet, err := d.conn.receive()
	d.waits.Add(1)
	switch {
	case hasCode(err, mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG):
		gap := errGap("the publisher no longer has the binary log that the subscription needs")
		gap.Report.Detail = "It may have been purged, and " + err.Error()
		return nil, gap
	case err != nil:
		return nil, err
	case packet[0] != mysql.OK_HEADER:
		return nil, errEnded
	default:
		return packet[1:], nil
	}
}

var errEnded = errors.New("the publisher has ended the stream")

func errGap(format string, args ...any) *source.Gap {
	report := pgerror.New(pgerror.ObjectNotInPrerequisiteState, format, args...).WithHint(source.CopyAgain)
	return &source.Gap{Report: report}
}

// read visits events until it is done, which it asks only between transactions.
func (s *Server) read(ctx context.Context, d *dump, done func() bool, visit func(*binlog.Event) error) error {
	d.Decode = func(collation uint16, text []byte) (string, error) { return s.decodeStatement(ctx, collation, text) }
	watched, stop := context.WithCancel(ctx)
	defer stop()
	task.Go(func() { d.watch(watched) })
	err := d.conn.during(ctx, func() error {
		for d.Inside || !done() {
			event, err := d.Next()
			if err != nil {
				return err
			}
			if err := visit(event); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, binlog.ErrDamaged) || errors.Is(err, errProtocol) {
		const message = "cannot read the publisher's binary log near offset %d of file %d"
		return pgerror.New(pgerror.DataCorrupted, message, d.End.Offset, d.End.File).
			WithDetail("%v.", err).
			WithHint(source.CopyAgain)
	}
	return err
}

// watch ends a dump on which nothing arrives, not even a heartbeat. A deadline for each packet would cost more.
func (d *dump) watch(ctx context.Context) {
	for {
		waits := d.waits.Load()
		arrived := d.conn.socket.arrived.Load()
		select {
		case <-ctx.Done():
			return
		case <-time.After(silenceLimit / 2):
		}
		stillWaiting := waits%2 == 1 && waits == d.waits.Load()
		if stillWaiting && arrived == d.conn.socket.arrived.Load() {
			d.conn.socket.Close()
		}
	}
}

// scan visits the events between two places.
func (s *Server) scan(ctx context.Context, at *state, from, to binlog.Place, visit func(*dump, *binlog.Event) error) error {
	if !from.Before(to) {
		return nil
	}
	request := dumpRequest{from: from, finite: true}
	for {
		d, err := s.startDump(ctx, at, request)
		if err != nil {
			return err
		}
		reached := func() bool { return !d.End.Before(to) }
		err = s.read(ctx, d, reached, func(event *binlog.Event) error { return visit(d, event) })
		d.close()
		endedEarly := request.finite && errors.Is(err, errEnded) && !d.Inside
		if !endedEarly {
			return err
		}
		// The server tells of a place as soon as it has written it, but sends it only once it has synced it.
		// A dump that is not finite waits for that.
		request = dumpRequest{from: d.End}
	}
}

// errEnough ends a reading inside a transaction.
var errEnough = errors.New("enough of the log has been read")
