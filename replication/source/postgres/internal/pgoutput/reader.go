// Package pgoutput turns the messages of Postgres's logical replication protocol into a sink's transactions.
//
// A message passes through reader.go, which puts aside the transactions that are sent while they run; decoder.go, which
// knows the current transaction and each table's layout; and tuples.go, which converts the values. This is the hot
// path: tuples are sliced in place, where pglogrepl would allocate for every value. For a table in doubt, doubt.go
// takes the place of tuples.go up to the review's position.
package pgoutput

import (
	"context"
	"errors"

	"github.com/jackc/pglogrepl"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/follow"
)

// spoolsInMemory is how many running transactions may keep their last chunk in memory.
const spoolsInMemory = 16

// Reader decodes the messages of one stream. It spools a transaction that is sent while it runs, and decodes that at
// its commit, since what the messages mean depends on the tables at that position.
type Reader struct {
	decoder *decoder
	running map[uint32]*spool
	// current is set between a Stream Start and its Stream Stop.
	current *spool
}

// NewReader returns a reader that hands the sink the changes of some tables, in a database of the encoding.
func NewReader(config source.Config, encoding *convert.Encoding, tables *follow.Set, sink source.Sink) *Reader {
	return &Reader{decoder: newDecoder(config, encoding, tables, sink), running: map[uint32]*spool{}}
}

// Take decodes or spools one message, which must not be empty. It does not keep the bytes.
func (r *Reader) Take(ctx context.Context, message []byte) error {
	kind := pglogrepl.MessageType(message[0])
	body := message[1:]
	switch {
	case kind == pglogrepl.MessageTypeStreamStart:
		return r.startSegment(body)
	case kind == pglogrepl.MessageTypeStreamCommit:
		return r.commit(ctx, body)
	case kind == pglogrepl.MessageTypeStreamAbort:
		return r.abort(body)
	case r.current == nil:
		return r.decoder.decode(ctx, kind, body)
	case kind == pglogrepl.MessageTypeStreamStop:
		return r.stopSegment()
	default:
		return r.current.add(kind, body)
	}
}

// Reach passes the position of a keepalive message to the sink, if it is new and no transaction is being decoded.
func (r *Reader) Reach(lsn pglogrepl.LSN) { r.decoder.reach(lsn) }

// Reached is the last position that the sink was told of.
func (r *Reader) Reached() pglogrepl.LSN { return r.decoder.reached }

// Close discards the transactions that have not ended.
func (r *Reader) Close() error {
	var err error
	for _, transaction := range r.running {
		err = errors.Join(err, transaction.storage.Close())
	}
	return err
}

func (r *Reader) startSegment(body []byte) error {
	var start pglogrepl.StreamStartMessageV2
	if err := start.DecodeV2(body, false); err != nil {
		return err
	}
	isFirst := start.FirstSegment == 1
	if isFirst != (r.running[start.Xid] == nil) {
		return client.ErrProtocol
	}
	if isFirst {
		r.running[start.Xid] = newSpool(r.decoder.sink.NewSpool())
	}
	r.current = r.running[start.Xid]
	return nil
}

func (r *Reader) stopSegment() error {
	stopped := r.current
	r.current = nil
	if len(r.running) > spoolsInMemory {
		return stopped.storage.Spill()
	}
	return nil
}

// abort discards what was spooled of an aborted transaction or subtransaction, which may be nothing.
func (r *Reader) abort(body []byte) error {
	var abort pglogrepl.StreamAbortMessageV2
	if err := abort.DecodeV2(body, false); err != nil {
		return err
	}
	transaction := r.running[abort.Xid]
	if transaction == nil {
		return nil
	}
	if abort.SubXid != abort.Xid {
		transaction.rollBack(abort.SubXid)
		return nil
	}
	delete(r.running, abort.Xid)
	return transaction.storage.Close()
}

func (r *Reader) commit(ctx context.Context, body []byte) error {
	var commit pglogrepl.StreamCommitMessageV2
	if err := commit.DecodeV2(body, false); err != nil {
		return err
	}
	transaction := r.running[commit.Xid]
	if transaction == nil {
		return client.ErrProtocol
	}
	if err := r.decoder.begin(ctx, commit.Xid, commit.CommitLSN, commit.CommitTime); err != nil {
		return err
	}
	if err := transaction.replay(ctx, r.decoder); err != nil {
		return errors.Join(err, ctx.Err())
	}
	delete(r.running, commit.Xid)
	err := r.decoder.commit(commit.TransactionEndLSN)
	return errors.Join(err, transaction.storage.Close())
}
