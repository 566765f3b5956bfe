package mysql

import (
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"slices"

	"github.com/go-mysql-org/go-mysql/replication"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/statement"
)

// xaTransaction is logged when it is prepared, and counts only where another transaction commits it.
type xaTransaction struct {
	id    string
	start binlog.Place
	// spool has its events for the tables of some numbers, each after its kind, its type and its length. It is nil before the first.
	spool  source.Spool
	tables map[uint64]bool
}

func (x *xaTransaction) close() {
	if x == nil || x.spool == nil {
		return
	}
	if err := x.spool.Close(); err != nil {
		slog.Warn("could not free a prepared transaction", "error", err)
	}
}

func (d *decoder) close() {
	d.running.close()
	for _, x := range d.prepared {
		x.close()
	}
}

// hold takes an event of an XA transaction.
func (d *decoder) hold(event *binlog.Event) (err error) {
	if d.running == nil {
		d.running = &xaTransaction{start: d.dump.Transaction.At, tables: map[uint64]bool{}}
	}
	x, kept := d.running, false
	switch event.Kind {
	case binlog.TableMap:
		_, tables := d.named(event)
		x.tables[event.TableID()], kept = len(tables) > 0, len(tables) > 0
	case binlog.Rows:
		kept = x.tables[event.TableID()] || d.hidesCascades(event)
	case binlog.Query:
		if kept = event.Statement.Kind == statement.Write || event.Statement.Kind == statement.RollbackToSavepoint; event.Statement.Kind == statement.XAEnd {
			x.id = event.XID
		}
	}
	if kept {
		if x.spool == nil {
			x.spool = d.sink.NewSpool()
		}
		header := binary.LittleEndian.AppendUint32([]byte{byte(event.Kind), byte(event.Type), byte(event.Statement.Kind)}, uint32(len(event.Body)))
		_, err = x.spool.Write(append(header, event.Body...))
	}
	if err != nil || !event.Ends {
		return err
	}
	if d.running = nil; event.Kind != binlog.Prepare {
		return d.end(x, event.Statement.Kind != statement.Rollback)
	}
	if d.prepared[x.id] = x; d.ledger != nil {
		d.ledger.noteXA(x.start, binlog.Place{})
	}
	if x.spool == nil {
		return nil
	}
	return x.spool.Spill()
}

func (d *decoder) conclude(event *binlog.Event) error {
	x, commits := d.prepared[event.XID], event.Statement.Kind == statement.XACommit
	switch delete(d.prepared, event.XID); {
	case x == nil && commits:
		return d.suspect(d.tables, "An XA transaction has committed, which was prepared before the part of the log that the subscription has read.")
	case x == nil:
		return nil
	case d.ledger != nil:
		d.ledger.noteXA(x.start, d.dump.Transaction.At)
	}
	return d.end(x, commits)
}

func (d *decoder) end(x *xaTransaction, commits bool) (err error) {
	defer x.close()
	var header [7]byte
	var body []byte
	for commits && x.spool != nil && err == nil {
		if _, err = io.ReadFull(x.spool, header[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		size := int(binary.LittleEndian.Uint32(header[3:]))
		body = slices.Grow(body[:0], size)[:size]
		if _, err = io.ReadFull(x.spool, body); err == nil {
			err = d.play(&binlog.Event{Kind: binlog.Kind(header[0]), Type: replication.EventType(header[1]), Body: body, Statement: statement.Statement{Kind: statement.Kind(header[2])}})
		}
	}
	return err
}
