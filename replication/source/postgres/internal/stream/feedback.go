package stream

import (
	"context"
	"encoding/binary"
	"io"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgproto3"

	"serac/replication/source"
)

const feedbackPeriod = time.Second

var postgresEpoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// Feedback is what the stream tells the publisher: every second, and at once when there is news. Any goroutine may use
// it, also before the stream runs.
type Feedback struct {
	// acknowledged moves the slot. received only shows in pg_stat_replication.
	received, acknowledged atomic.Uint64
	// wantsPosition is set until the publisher has been asked for a keepalive message.
	wantsPosition atomic.Bool
	// wasAsked is set when the publisher asks for a reply, as it does over and over while it shuts down.
	wasAsked atomic.Bool
	due      chan struct{}
}

// NewFeedback starts with the position that a stream resumes from.
func NewFeedback(from source.Position) *Feedback {
	f := &Feedback{due: make(chan struct{}, 1)}
	f.Acknowledge(from)
	return f
}

// Acknowledge implements source.Feedback.
func (f *Feedback) Acknowledge(position source.Position) {
	if lsn, err := pglogrepl.ParseLSN(string(position)); err == nil {
		f.acknowledged.Store(uint64(lsn))
		f.sendSoon()
	}
}

// RequestPosition implements source.Feedback.
func (f *Feedback) RequestPosition() {
	f.wantsPosition.Store(true)
	f.sendSoon()
}

// reply answers the publisher's request for feedback.
func (f *Feedback) reply() {
	f.wasAsked.Store(true)
	f.sendSoon()
}

func (f *Feedback) sendSoon() {
	select {
	case f.due <- struct{}{}:
	default:
	}
}

func (f *Feedback) run(ctx context.Context, conn io.Writer) error {
	ticker := time.NewTicker(feedbackPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		case <-f.due:
		}
		if err := send(conn, &pgproto3.CopyData{Data: f.nextStatus()}); err != nil {
			return err
		}
	}
}

// nextStatus encodes a Standby Status Update: the positions written, flushed and applied, the time, and whether the
// publisher should reply.
func (f *Feedback) nextStatus() []byte {
	acknowledged := f.acknowledged.Load()
	written := max(f.received.Load(), acknowledged)
	status := []byte{pglogrepl.StandbyStatusUpdateByteID}
	for _, field := range []uint64{
		written, acknowledged, acknowledged, uint64(time.Since(postgresEpoch).Microseconds()),
	} {
		status = binary.BigEndian.AppendUint64(status, field)
	}
	if f.wantsPosition.Swap(false) {
		return append(status, 1)
	}
	return append(status, 0)
}
