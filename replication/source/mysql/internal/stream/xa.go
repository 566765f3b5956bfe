package stream

// The log has an XA transaction's rows where it is prepared. Its commit or rollback is a later transaction of its own,
// with any number of others in between. So the decoder holds the events back, and decodes them at the commit, as if
// they had been logged there.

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

// xaTransaction holds the events of one that has not ended.
type xaTransaction struct {
	id    string
	start binlog.Coordinates
	// wantedTables says for each number in its table maps whether that may be a table of the subscription.
	wantedTables map[uint64]bool
	// spool has each event's body after a header of xaHeaderBytes. It is nil before the first.
	spool source.Spool
}

// xaHeaderBytes are an event's kind, its type, its statement's kind, and four for the length of its body.
const xaHeaderBytes = 7

func (x *xaTransaction) write(sink source.Sink, event *binlog.Event) error {
	if x.spool == nil {
		x.spool = sink.NewSpool()
	}
	header := []byte{byte(event.Kind), byte(event.Type), byte(event.Statement.Kind)}
	header = binary.LittleEndian.AppendUint32(header, uint32(len(event.Body)))
	_, err := x.spool.Write(append(header, event.Body...))
	return err
}

// replay visits the events that were written.
func (x *xaTransaction) replay(visit func(*binlog.Event) error) error {
	if x.spool == nil {
		return nil
	}
	var header [xaHeaderBytes]byte
	var body []byte
	for {
		_, err := io.ReadFull(x.spool, header[:])
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		size := int(binary.LittleEndian.Uint32(header[3:]))
		body = slices.Grow(body[:0], size)[:size]
		if _, err := io.ReadFull(x.spool, body); err != nil {
			return err
		}
		event := binlog.Event{Kind: binlog.Kind(header[0]), Type: replication.EventType(header[1]), Body: body}
		event.Statement.Kind = statement.Kind(header[2])
		if err := visit(&event); err != nil {
			return err
		}
	}
}

func (x *xaTransaction) close() {
	if x == nil || x.spool == nil {
		return
	}
	if err := x.spool.Close(); err != nil {
		slog.Warn("could not free a prepared transaction", "error", err)
	}
}

// holdXA keeps an event of an XA transaction if it may matter at the commit. At the last event it sets the transaction
// aside as prepared, or ends it if it has only one phase.
func (d *Decoder) holdXA(event *binlog.Event) error {
	if d.runningXA == nil {
		d.runningXA = &xaTransaction{start: d.transaction.At, wantedTables: map[uint64]bool{}}
	}
	x := d.runningXA
	matters := false
	switch event.Kind {
	case binlog.TableMap:
		_, tables := d.tablesNamedBy(event)
		matters = len(tables) > 0
		x.wantedTables[event.TableID()] = matters
	case binlog.Rows:
		matters = x.wantedTables[event.TableID()] || d.hidesCascades(event)
	case binlog.Query:
		matters = event.Statement.Kind == statement.Write || event.Statement.Kind == statement.RollbackToSavepoint
		if event.Statement.Kind == statement.XAEnd {
			x.id = event.XID
		}
	}
	if matters {
		if err := x.write(d.sink, event); err != nil {
			return err
		}
	}
	if !event.Ends {
		return nil
	}
	d.runningXA = nil
	if event.Kind != binlog.Prepare {
		// It has ended in one phase.
		return d.endXA(x, event.Statement.Kind != statement.Rollback)
	}
	d.preparedXA[x.id] = x
	if d.tracker != nil {
		d.tracker.AddXA(x.start, binlog.Coordinates{})
	}
	if x.spool == nil {
		return nil
	}
	return x.spool.Spill()
}

// resolveXA ends a prepared transaction at its XA COMMIT or XA ROLLBACK.
func (d *Decoder) resolveXA(event *binlog.Event) error {
	commits := event.Statement.Kind == statement.XACommit
	x := d.preparedXA[event.XID]
	delete(d.preparedXA, event.XID)
	switch {
	case x == nil && commits:
		return d.mayHaveChanged(d.tables,
			"An XA transaction has committed, which was prepared before the part of the log that the subscription has read.")
	case x == nil:
		return nil
	case d.tracker != nil:
		d.tracker.AddXA(x.start, d.transaction.At)
	}
	return d.endXA(x, commits)
}

func (d *Decoder) endXA(x *xaTransaction, commits bool) error {
	defer x.close()
	if !commits {
		return nil
	}
	return x.replay(d.decode)
}
