package postgres

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/jackc/pglogrepl"

	"serac/replication/source"
)

// spoolsInMemory is how many running transactions may keep their last chunk in memory.
const spoolsInMemory = 16

// spooler puts aside the transactions that are streamed while they run, and plays each to the decoder at its
// commit. Their messages stay as they came: what they mean depends on the tables at that position.
type spooler struct {
	*decoder
	running map[uint32]*spooled
	// current is set between the start and the stop of a segment.
	current *spooled
	scratch []byte
}

// spooled is one running transaction.
type spooled struct {
	source.Spool
	messages int64
	// firsts has the first message of each subtransaction.
	firsts map[uint32]int64
	// undone are the runs of messages that were rolled back, in order.
	undone []span
}

type span struct{ from, to int64 }

func (s *spooler) close() (err error) {
	for _, t := range s.running {
		err = errors.Join(err, t.Close())
	}
	return err
}

func (s *spooler) take(ctx context.Context, message []byte) error {
	kind, body := pglogrepl.MessageType(message[0]), message[1:]
	switch {
	case kind == pglogrepl.MessageTypeStreamStart:
		return s.start(body)
	case kind == pglogrepl.MessageTypeStreamCommit:
		return s.play(ctx, body)
	case kind == pglogrepl.MessageTypeStreamAbort:
		return s.abort(body)
	case s.current == nil:
		return s.decode(ctx, kind, body)
	case kind != pglogrepl.MessageTypeStreamStop:
		return s.put(kind, body)
	}
	stopped := s.current
	if s.current = nil; len(s.running) > spoolsInMemory {
		return stopped.Spill()
	}
	return nil
}

func (s *spooler) start(body []byte) error {
	var start pglogrepl.StreamStartMessageV2
	if err := start.DecodeV2(body, false); err != nil {
		return err
	}
	if first := start.FirstSegment == 1; first != (s.running[start.Xid] == nil) {
		return errProtocol
	} else if first {
		s.running[start.Xid] = &spooled{Spool: s.sink.NewSpool(), firsts: map[uint32]int64{}}
	}
	s.current = s.running[start.Xid]
	return nil
}

// put stores a message without the id of its subtransaction, which all but Origin have.
func (s *spooler) put(kind pglogrepl.MessageType, body []byte) error {
	t := s.current
	if kind != pglogrepl.MessageTypeOrigin {
		if len(body) < 4 {
			return errProtocol
		}
		xid := binary.BigEndian.Uint32(body)
		if _, begun := t.firsts[xid]; !begun {
			t.firsts[xid] = t.messages
		}
		body = body[4:]
	}
	t.messages++
	s.scratch = binary.BigEndian.AppendUint32(append(s.scratch[:0], byte(kind)), uint32(len(body)))
	_, err := t.Write(s.scratch)
	if err == nil {
		_, err = t.Write(body)
	}
	return err
}

// abort may name a transaction or subtransaction of which nothing was sent.
func (s *spooler) abort(body []byte) error {
	var abort pglogrepl.StreamAbortMessageV2
	if err := abort.DecodeV2(body, false); err != nil {
		return err
	}
	t := s.running[abort.Xid]
	if t == nil {
		return nil
	}
	if abort.SubXid == abort.Xid {
		delete(s.running, abort.Xid)
		return t.Close()
	}
	// All that came after its first message is its own or its children's.
	if first, begun := t.firsts[abort.SubXid]; begun {
		for last := len(t.undone) - 1; last >= 0 && t.undone[last].to >= first; last-- {
			first, t.undone = min(first, t.undone[last].from), t.undone[:last]
		}
		t.undone = append(t.undone, span{first, t.messages})
		delete(t.firsts, abort.SubXid)
	}
	return nil
}

func (s *spooler) play(ctx context.Context, body []byte) error {
	var commit pglogrepl.StreamCommitMessageV2
	if err := commit.DecodeV2(body, false); err != nil {
		return err
	}
	t := s.running[commit.Xid]
	if t == nil {
		return errProtocol
	}
	if err := s.begin(ctx, commit.Xid, commit.CommitLSN, commit.CommitTime); err != nil {
		return err
	}
	reader := bufio.NewReader(t)
	var header [5]byte
	var message []byte
	for number := range t.messages {
		_, err := io.ReadFull(reader, header[:])
		if err == nil {
			length := int(binary.BigEndian.Uint32(header[1:]))
			message = slices.Grow(message[:0], length)[:length]
			_, err = io.ReadFull(reader, message)
		}
		if len(t.undone) > 0 && t.undone[0].to == number {
			t.undone = t.undone[1:]
		}
		if kind := pglogrepl.MessageType(header[0]); err == nil && (len(t.undone) == 0 || number < t.undone[0].from) {
			err = s.decode(ctx, kind, message)
		}
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	delete(s.running, commit.Xid)
	s.commit(commit.TransactionEndLSN)
	return t.Close()
}
