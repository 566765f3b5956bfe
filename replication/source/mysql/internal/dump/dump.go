// Package dump has the server send its binary log, as it would to a replica. MySQL calls that a dump.
package dump

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
)

const (
	heartbeatPeriod = 500 * time.Millisecond
	// silenceLimit leaves MariaDB time to search a file for a GTID, during which it sends nothing.
	silenceLimit = time.Minute
	// A finite dump is read to its end within these limits.
	drainBytes = 1 << 20
	drainTime  = time.Second
)

var errEnded = errors.New("the publisher has ended the stream")

// Dump is a connection on which the server sends its log. Its Reader tells how far Read has come.
type Dump struct {
	*binlog.Reader
	conn     *client.Conn
	charsets *publisher.Charsets
	// waits goes up before and after each packet, so it is odd while one is awaited.
	waits atomic.Int64
	// finite is set if the server is going to end the dump.
	finite bool
}

// request starts a dump after the known GTIDs or, if those are nil, at some coordinates.
type request struct {
	from  binlog.Coordinates
	known mysql.GTIDSet
	// finite asks the server to end the dump at the end of its log. It counts any other dump as an aborted client,
	// and keeps its thread for a while.
	finite bool
}

// Open starts a dump that waits for new events. It starts after the known GTIDs or, if those are nil, at from.
func Open(ctx context.Context, server *publisher.Server, from binlog.Coordinates, known mysql.GTIDSet) (*Dump, error) {
	return request{from: from, known: known}.start(ctx, server)
}

// start reads up to the description of the first file.
func (r request) start(ctx context.Context, server *publisher.Server) (*Dump, error) {
	conn, err := server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	d := &Dump{Reader: &binlog.Reader{MariaDB: server.MariaDB}, conn: conn, charsets: server.Charsets}
	d.Packet = d.packet
	if err := r.send(ctx, conn, server); err != nil {
		d.Close()
		return nil, err
	}
	described := func() bool { return d.FileCreated != 0 }
	if err := d.Read(ctx, described, func(*binlog.Event) error { return nil }); err != nil {
		d.Close()
		return nil, err
	}
	d.finite = r.finite
	return d, nil
}

func (r request) send(ctx context.Context, conn *client.Conn, server *publisher.Server) error {
	// The id is random, since the server ends any other dump that has the same.
	replicaID := math.MaxInt32 + rand.Uint32N(math.MaxInt32)
	settings := fmt.Sprintf("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "+
		"@mariadb_slave_capability = 4, @master_heartbeat_period = %d, @source_heartbeat_period = %[1]d",
		heartbeatPeriod.Nanoseconds())
	var command []byte
	switch {
	case r.known == nil && r.from.Offset > math.MaxUint32:
		return publisher.NewGap("the publisher cannot send its binary log from beyond 4 GiB in a file")
	case r.known == nil:
		file := fmt.Sprintf("%s%06d", server.Log.BaseName, r.from.File)
		command = binlog.DumpCommand(replicaID, file, r.from.Offset, r.finite)
	case server.MariaDB:
		settings += ", @slave_gtid_strict_mode = 1, @slave_connect_state = " + client.QuoteText(r.known.String())
		command = binlog.DumpCommand(replicaID, "", binlog.FirstOffset, false)
	default:
		command = binlog.DumpGTIDCommand(replicaID, r.known)
	}
	if err := conn.Exec(ctx, settings); err != nil {
		return err
	}
	return conn.Send(command)
}

// Close first lets a finite dump come to its end, so that the server does not count an aborted client.
func (d *Dump) Close() {
	if d.finite {
		d.conn.Drain(drainBytes, drainTime)
	}
	d.conn.Abort()
	d.Reader.Close()
}

func (d *Dump) packet() ([]byte, error) {
	d.waits.Add(1)
	packet, err := d.conn.Receive()
	d.waits.Add(1)
	switch {
	case client.HasCode(err, mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG):
		gap := publisher.NewGap("the publisher no longer has the binary log that the subscription needs")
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

// Read visits events until done returns true, which it calls only between transactions.
func (d *Dump) Read(ctx context.Context, done func() bool, visit func(*binlog.Event) error) error {
	d.Decode = func(collation uint16, text []byte) (string, error) {
		return d.charsets.DecodeStatement(ctx, collation, text)
	}
	watched, stop := context.WithCancel(ctx)
	defer stop()
	task.Go(func() { d.abortIfSilent(watched) })
	err := d.conn.During(ctx, func() error {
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
	if errors.Is(err, binlog.ErrDamaged) || errors.Is(err, client.ErrProtocol) {
		const message = "cannot read the publisher's binary log near offset %d of file %d"
		return pgerror.New(pgerror.DataCorrupted, message, d.End.Offset, d.End.File).
			WithDetail("%v.", err).
			WithHint(source.CopyAgain)
	}
	return err
}

// abortIfSilent ends a dump on which nothing arrives, not even a heartbeat. A deadline for each packet would cost more.
func (d *Dump) abortIfSilent(ctx context.Context) {
	for {
		waits := d.waits.Load()
		received := d.conn.BytesReceived()
		if !task.Sleep(ctx, silenceLimit/2) {
			return
		}
		stillWaiting := waits%2 == 1 && waits == d.waits.Load()
		if stillWaiting && received == d.conn.BytesReceived() {
			d.conn.Abort()
		}
	}
}
