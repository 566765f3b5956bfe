package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"serac/internal/task"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"serac/internal/pgerror"
	"serac/replication/source"
)

const (
	feedbackPeriod  = time.Second
	xlogHeaderBytes = 25
	// originMajor is the first release that filters by origin itself. The decoder does it for the others.
	originMajor = 16
)

var postgresEpoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// stream is the state that the receiving and the sending side of the walsender connection share.
type stream struct {
	*link
	received atomic.Uint64
	// urged is set when the publisher asks for an answer, as it does over and over while shutting down.
	urged atomic.Bool
}

func (l *link) Stream(ctx context.Context, sink source.Sink) error {
	// pgconn cannot send while it receives, and feedback must go out whatever the sink is doing.
	if err := l.stream.SyncConn(ctx); err != nil {
		return publisherError(err)
	}
	hijacked, err := l.stream.Hijack()
	if err != nil {
		return err
	}
	socket := hijacked.Conn
	l.stream = nil
	defer socket.Close()
	group, ctx := task.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })()

	s := &stream{link: l}
	frontend := pgproto3.NewFrontend(socket, socket)
	group.Go(func() (err error) {
		if err := s.start(ctx, frontend); err != nil {
			return err
		}
		socketOf(socket).pacer = newPacer(socketOf(socket).Conn)
		group.Go(func() (err error) {
			return s.sendFeedback(ctx, socket)
		})
		group.Go(func() (err error) {
			return s.watchPublisher(ctx, socketOf(socket))
		})
		spooler := &spooler{decoder: newDecoder(l, sink), running: map[uint32]*spooled{}}
		err = s.receive(ctx, frontend, spooler)
		return errors.Join(err, spooler.close())
	})
	err = group.Wait()
	// A farewell keeps "unexpected EOF" out of the publisher's log. It may well not arrive.
	if farewell, encodeErr := (&pgproto3.Terminate{}).Encode(nil); encodeErr == nil && socket.SetDeadline(time.Now().Add(closeTimeout)) == nil {
		_, _ = socket.Write(farewell)
	}
	return l.explainStreamError(err)
}

// isStreaming is false where a release may start to send a transaction before it knows its origin.
func (l *link) isStreaming() bool {
	return l.publisher.config.Streaming && (!l.publisher.config.LocalOnly || l.server.Major >= originMajor)
}

func (l *link) explainStreamError(err error) error {
	switch refusal, refused := errors.AsType[*source.Refusal](err); {
	// Postgres fails so on some rewrites that were rolled back to a savepoint.
	case refused && refusal.Report.Code == pgerror.InternalError && l.isStreaming():
		return fmt.Errorf("%w: %s", source.ErrNeedsWholes, refusal.Report.Message)
	case refused && refusal.Report.Code == pgerror.UndefinedObject:
		refusal.Report.Hint = "Postgres cannot decode WAL from a time without the publication. Create it if it is missing. " + source.CopyAgain
	}
	return err
}

// explainFilterError takes an error from the walsender. One in the data can only come from a row filter, and Postgres does
// not say whose. It cannot pass that change, so no table can.
func (l *link) explainFilterError(err error) error {
	report, isReport := errors.AsType[*pgerror.Error](err)
	if !isReport || !strings.HasPrefix(report.Code, pgerror.DataException[:2]) {
		return err
	}
	var filtered []string
	for _, t := range slices.Concat(l.review.tables, l.review.joined) {
		if t.now.Places.any(func(p place) bool { return p.Filter != "" }) {
			filtered = append(filtered, strconv.Quote(t.now.label()))
		}
	}
	report.Detail = "A row filter has failed on a change, which Postgres cannot send or pass."
	if filtered != nil {
		report.Message += ", in the row filter of table " + strings.Join(filtered, " or ")
	}
	return report.WithHint("Correct the filter on the publisher, and run serac.resync for all tables.")
}

func (s *stream) start(ctx context.Context, frontend *pgproto3.Frontend) error {
	config := s.publisher.config
	inBinary := config.Binary && !slices.ContainsFunc(s.tables, (*followed).needsText)
	publications := joinQuoted(config.Publications, func(name string) string { return quoteName(name) })
	options := fmt.Sprintf("proto_version '2', publication_names %s, binary '%t', streaming '%t'", quoteText(publications), inBinary, s.isStreaming())
	if config.LocalOnly && s.server.Major >= originMajor {
		options += ", origin 'none'"
	}
	command, err := s.server.encode(fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (%s)", quoteName(config.Slot), s.from, options))
	if err != nil {
		return err
	}
	frontend.Send(&pgproto3.Query{String: command})
	if err := frontend.Flush(); err != nil {
		return publisherError(err)
	}
	for {
		message, err := s.nextMessage(frontend)
		if err != nil {
			return err
		}
		if _, started := message.(*pgproto3.CopyBothResponse); started {
			// Only now that the slot is ours can nobody else move it.
			return s.ask(ctx, func(ctx context.Context, conn *connection) error { return s.publisher.checkSlot(ctx, conn, s.from) })
		}
	}
}

func (s *stream) nextMessage(frontend *pgproto3.Frontend) (pgproto3.BackendMessage, error) {
	message, err := frontend.Receive()
	if err != nil {
		return nil, publisherError(err)
	}
	switch message := message.(type) {
	case *pgproto3.ErrorResponse:
		return nil, publisherError(s.server.decodeError(pgconn.ErrorResponseToPgError(message)))
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return nil, errors.New("the publisher ended the stream")
	default:
		return message, nil
	}
}

func (s *stream) receive(ctx context.Context, frontend *pgproto3.Frontend, decoder *spooler) error {
	for {
		message, err := s.nextMessage(frontend)
		if err != nil {
			return s.explainFilterError(err)
		}
		copied, isData := message.(*pgproto3.CopyData)
		switch {
		case !isData || len(copied.Data) == 0:
		case copied.Data[0] == pglogrepl.XLogDataByteID && len(copied.Data) > xlogHeaderBytes:
			if err := decoder.take(ctx, copied.Data[xlogHeaderBytes:]); err != nil {
				return err
			}
		case copied.Data[0] == pglogrepl.PrimaryKeepaliveMessageByteID:
			keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(copied.Data[1:])
			if err != nil {
				return err
			}
			decoder.reach(keepalive.ServerWALEnd)
			if keepalive.ReplyRequested {
				s.urged.Store(true)
				s.requestFeedback()
			}
		default:
			return errNotUnderstood("a packet of the type %q", copied.Data[0])
		}
		s.received.Store(uint64(decoder.reached))
	}
}

func (s *stream) sendFeedback(ctx context.Context, socket io.Writer) error {
	ticker := time.NewTicker(feedbackPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		case <-s.feedbackDue:
		}
		// The second position, flush, moves the slot. The first only shows in pg_stat_replication.
		acknowledged := s.acknowledged.Load()
		status := []byte{pglogrepl.StandbyStatusUpdateByteID}
		for _, field := range []uint64{max(s.received.Load(), acknowledged), acknowledged, acknowledged, uint64(time.Since(postgresEpoch).Microseconds())} {
			status = binary.BigEndian.AppendUint64(status, field)
		}
		if status = append(status, 0); s.hurried.Swap(false) {
			status[len(status)-1] = 1
		}
		encoded, err := (&pgproto3.CopyData{Data: status}).Encode(nil)
		if err != nil {
			return err
		}
		if _, err := socket.Write(encoded); err != nil {
			return publisherError(err)
		}
	}
}
