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

	"serac/internal/task"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
)

const (
	heartbeatPeriod = 500 * time.Millisecond
	// silenceLimit leaves MariaDB time to search a file for a GTID, during which it sends nothing.
	silenceLimit = time.Minute
	// A finite dump is read to its end within these limits.
	drainBytes, drainTime = 1 << 20, time.Second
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

// openDump starts at a place, or after some GTIDs if it is given those. It reads up to the description of the first file.
func (s *Server) openDump(ctx context.Context, at *state, from binlog.Place, known mysql.GTIDSet) (*dump, error) {
	return s.startDump(ctx, at, from, known, false)
}

// startDump can make one that ends with the log. The server counts any other as an aborted client, and keeps its thread for a while.
func (s *Server) startDump(ctx context.Context, at *state, from binlog.Place, known mysql.GTIDSet, finite bool) (_ *dump, err error) {
	conn, err := s.connectAgain(ctx, at)
	if err != nil {
		return nil, err
	}
	d := &dump{conn: conn, Reader: &binlog.Reader{MariaDB: at.mariaDB}}
	d.Packet = d.packet
	// The server ends any other dump of the same reader.
	reader := math.MaxInt32 + rand.Uint32N(math.MaxInt32)
	command := binlog.DumpCommand(reader, fmt.Sprintf("%s%06d", at.log.base, from.File), from.Offset, finite)
	settings := fmt.Sprintf("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4, "+
		"@master_heartbeat_period = %d, @source_heartbeat_period = %[1]d", heartbeatPeriod.Nanoseconds())
	switch {
	case known == nil && from.Offset > math.MaxUint32:
		err = errGap("the publisher cannot send its binary log from beyond 4 GiB in a file")
	case known == nil:
	case at.mariaDB:
		command, settings = binlog.DumpCommand(reader, "", 4, false), settings+", @slave_gtid_strict_mode = 1, @slave_connect_state = "+quoteText(known.String())
	default:
		command = binlog.DumpGTIDCommand(reader, known)
	}
	if err == nil {
		err = conn.exec(ctx, settings)
	}
	if err == nil {
		err = conn.send(command)
	}
	if err == nil {
		err = s.read(ctx, d, func() bool { return d.Stamp != 0 }, func(*binlog.Event) error { return nil })
	}
	if err != nil {
		d.close()
		return nil, err
	}
	d.finite = finite
	return d, nil
}

func (d *dump) close() {
	if d.finite && d.conn.socket.SetDeadline(time.Now().Add(drainTime)) == nil {
		// The server hangs up after the last event.
		_, _ = io.CopyN(io.Discard, &d.conn.socket, drainBytes)
	}
	d.conn.socket.Close()
	d.Close()
}

func (d *dump) packet() ([]byte, error) {
	d.waits.Add(1)
	packet, err := d.conn.receive()
	switch d.waits.Add(1); {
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
	return &source.Gap{Report: pgerror.New(pgerror.ObjectNotInPrerequisiteState, format, args...).WithHint(source.CopyAgain)}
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
			if err == nil {
				err = visit(event)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if report, isReport := errors.AsType[*pgerror.Error](err); isReport && report.Code == pgerror.InternalError && !d.HasChecksums() {
		report.Detail = fmt.Sprintf("It came near offset %d of file %d of the binary log, which has no checksums to rule out damage.", d.End.Offset, d.End.File)
		report.Hint = source.CopyAgain
	}
	if errors.Is(err, binlog.ErrDamaged) || errors.Is(err, errProtocol) {
		return pgerror.New(pgerror.DataCorrupted, "cannot read the publisher's binary log near offset %d of file %d", d.End.Offset, d.End.File).WithDetail("%v.", err).WithHint(source.CopyAgain)
	}
	return err
}

// watch ends a dump on which nothing arrives, not even a heartbeat. A deadline for each packet would cost more.
func (d *dump) watch(ctx context.Context) {
	for waits, arrived := int64(0), int64(0); ; waits, arrived = d.waits.Load(), d.conn.socket.arrived.Load() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(silenceLimit / 2):
		}
		if waits%2 == 1 && waits == d.waits.Load() && arrived == d.conn.socket.arrived.Load() {
			d.conn.socket.Close()
		}
	}
}

// scan visits the events between two places.
func (s *Server) scan(ctx context.Context, at *state, from, to binlog.Place, visit func(*dump, *binlog.Event) error) error {
	if !from.Before(to) {
		return nil
	}
	for finite := true; ; finite = false {
		d, err := s.startDump(ctx, at, from, nil, finite)
		if err != nil {
			return err
		}
		err = s.read(ctx, d, func() bool { return !d.End.Before(to) }, func(event *binlog.Event) error { return visit(d, event) })
		// The server tells of a place as soon as it has written it, and sends it only once it has synced it.
		if d.close(); !finite || !errors.Is(err, errEnded) || d.Inside {
			return err
		}
		from = d.End
	}
}

// errEnough ends a reading inside a transaction.
var errEnough = errors.New("enough of the log has been read")
