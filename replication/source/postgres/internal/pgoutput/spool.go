package pgoutput

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/jackc/pglogrepl"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
)

// spool holds the messages of one running transaction, each as its type, its length and its body.
type spool struct {
	storage  source.Spool
	messages int64
	// firsts has the number of each subtransaction's first message.
	firsts map[uint32]int64
	// rolledBack are the runs of messages to leave out, in order.
	rolledBack []span
	header     [5]byte
}

type span struct{ from, to int64 }

func newSpool(storage source.Spool) *spool {
	return &spool{storage: storage, firsts: map[uint32]int64{}}
}

// add stores a message without the id of its subtransaction, which all but Origin start with.
func (s *spool) add(kind pglogrepl.MessageType, body []byte) error {
	if kind != pglogrepl.MessageTypeOrigin {
		if len(body) < 4 {
			return client.ErrProtocol
		}
		xid := binary.BigEndian.Uint32(body)
		if _, begun := s.firsts[xid]; !begun {
			s.firsts[xid] = s.messages
		}
		body = body[4:]
	}
	s.messages++
	s.header[0] = byte(kind)
	binary.BigEndian.PutUint32(s.header[1:], uint32(len(body)))
	if _, err := s.storage.Write(s.header[:]); err != nil {
		return err
	}
	_, err := s.storage.Write(body)
	return err
}

// rollBack leaves out a subtransaction. All that came after its first message is its own or its children's.
func (s *spool) rollBack(xid uint32) {
	first, begun := s.firsts[xid]
	if !begun {
		return
	}
	for last := len(s.rolledBack) - 1; last >= 0 && s.rolledBack[last].to >= first; last-- {
		first = min(first, s.rolledBack[last].from)
		s.rolledBack = s.rolledBack[:last]
	}
	s.rolledBack = append(s.rolledBack, span{first, s.messages})
	delete(s.firsts, xid)
}

// replay decodes the messages that were not rolled back.
func (s *spool) replay(ctx context.Context, to *decoder) error {
	reader := bufio.NewReader(s.storage)
	skipped := s.rolledBack
	var body []byte
	for number := range s.messages {
		if _, err := io.ReadFull(reader, s.header[:]); err != nil {
			return err
		}
		length := int(binary.BigEndian.Uint32(s.header[1:]))
		body = slices.Grow(body[:0], length)[:length]
		if _, err := io.ReadFull(reader, body); err != nil {
			return err
		}
		if len(skipped) > 0 && skipped[0].to == number {
			skipped = skipped[1:]
		}
		if len(skipped) == 0 || number < skipped[0].from {
			if err := to.decode(ctx, pglogrepl.MessageType(s.header[0]), body); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
