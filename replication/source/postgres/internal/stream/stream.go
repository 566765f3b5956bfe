// Package stream runs START_REPLICATION on a walsender connection. It has three goroutines: one receives messages and
// hands them to package pgoutput, one sends feedback, and one checks that the publisher is still there.
package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/pgoutput"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/slot"
	"serac/replication/source/postgres/internal/socket"
)

const (
	xlogHeaderBytes = 25
	// originMajor is the first release that filters by origin itself. The decoder does it for the others.
	originMajor = 16
)

// Stream is the changes of one slot, from a position on.
type Stream struct {
	Config source.Config
	From   source.Position
	// Conn is a walsender connection, and Backend its process. Control is an ordinary one to the same server.
	Conn     *client.Conn
	Backend  client.Backend
	Control  *client.Shared
	Tables   *follow.Set
	Feedback *Feedback
}

// Run hands the sink transactions until something fails. It closes the walsender connection.
func (s *Stream) Run(ctx context.Context, sink source.Sink) error {
	// pgconn cannot send while it receives, and feedback must go out whatever the sink is doing.
	conn, err := s.Conn.Hijack(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	group, ctx := task.WithContext(ctx)
	stopInterrupting := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	defer stopInterrupting()

	group.Go(func() error {
		frontend := pgproto3.NewFrontend(conn, conn)
		if err := s.start(ctx, frontend); err != nil {
			return err
		}
		socket.Of(conn).Pace()
		watch := &watchdog{control: s.Control, walsender: s.Backend, socket: socket.Of(conn), feedback: s.Feedback}
		group.Go(func() error { return s.Feedback.run(ctx, conn) })
		group.Go(func() error { return watch.run(ctx) })
		reader := pgoutput.NewReader(s.Config, s.Conn.Encoding, s.Tables, sink)
		err := s.receive(ctx, frontend, reader)
		return errors.Join(err, reader.Close())
	})
	err = group.Wait()
	sendTerminate(conn)
	return s.explain(err)
}

// sendTerminate keeps "unexpected EOF" out of the publisher's log. The message may well not arrive.
func sendTerminate(conn net.Conn) {
	if err := conn.SetDeadline(time.Now().Add(client.CloseTimeout)); err == nil {
		_ = send(conn, &pgproto3.Terminate{})
	}
}

func send(to io.Writer, message pgproto3.FrontendMessage) error {
	encoded, err := message.Encode(nil)
	if err != nil {
		return err
	}
	if _, err := to.Write(encoded); err != nil {
		return client.Classify(err)
	}
	return nil
}

// wantsRunningTransactions is false where a release may start to send a transaction before it knows its origin.
func (s *Stream) wantsRunningTransactions() bool {
	return s.Config.Streaming && (!s.Config.LocalOnly || s.Conn.Major >= originMajor)
}

func (s *Stream) command() string {
	inBinary := s.Config.Binary && !slices.ContainsFunc(s.Tables.Tables, (*follow.Table).NeedsText)
	options := fmt.Sprintf("proto_version '2', publication_names %s, binary '%t', streaming '%t'",
		quote.Text(quote.Names(s.Config.Publications)), inBinary, s.wantsRunningTransactions())
	if s.Config.LocalOnly && s.Conn.Major >= originMajor {
		options += ", origin 'none'"
	}
	return fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (%s)", quote.Name(s.Config.Slot), s.From, options)
}

func (s *Stream) start(ctx context.Context, frontend *pgproto3.Frontend) error {
	command, err := s.Conn.Encode(s.command())
	if err != nil {
		return err
	}
	frontend.Send(&pgproto3.Query{String: command})
	if err := frontend.Flush(); err != nil {
		return client.Classify(err)
	}
	for {
		message, err := s.nextMessage(frontend)
		if err != nil {
			return err
		}
		if _, started := message.(*pgproto3.CopyBothResponse); started {
			break
		}
	}
	// Until the walsender had the slot, another client could still move it.
	return s.Control.Use(ctx, func(ctx context.Context, conn *client.Conn) error {
		return slot.Slot(s.Config.Slot).Check(ctx, conn, s.From)
	})
}

func (s *Stream) nextMessage(frontend *pgproto3.Frontend) (pgproto3.BackendMessage, error) {
	message, err := frontend.Receive()
	if err != nil {
		return nil, client.Classify(err)
	}
	switch message := message.(type) {
	case *pgproto3.ErrorResponse:
		return nil, client.Classify(s.Conn.DecodeError(pgconn.ErrorResponseToPgError(message)))
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return nil, errors.New("the publisher ended the stream")
	default:
		return message, nil
	}
}

func (s *Stream) receive(ctx context.Context, frontend *pgproto3.Frontend, reader *pgoutput.Reader) error {
	for {
		message, err := s.nextMessage(frontend)
		if err != nil {
			return s.explainFilterError(err)
		}
		copied, isData := message.(*pgproto3.CopyData)
		switch {
		case !isData || len(copied.Data) == 0:
		case copied.Data[0] == pglogrepl.XLogDataByteID && len(copied.Data) > xlogHeaderBytes:
			if err := reader.Take(ctx, copied.Data[xlogHeaderBytes:]); err != nil {
				return err
			}
		case copied.Data[0] == pglogrepl.PrimaryKeepaliveMessageByteID:
			keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(copied.Data[1:])
			if err != nil {
				return err
			}
			reader.Reach(keepalive.ServerWALEnd)
			if keepalive.ReplyRequested {
				s.Feedback.reply()
			}
		default:
			return client.ErrNotUnderstood("a packet of the type %q", copied.Data[0])
		}
		s.Feedback.received.Store(uint64(reader.Reached()))
	}
}

// explain adds what can be done about an error that has ended the stream.
func (s *Stream) explain(err error) error {
	refusal, refused := errors.AsType[*source.Refusal](err)
	switch {
	// Postgres fails to send a running transaction that has rolled back a rewrite to a savepoint.
	case refused && refusal.Report.Code == pgerror.InternalError && s.wantsRunningTransactions():
		return fmt.Errorf("%w: %s", source.ErrNeedsCommitted, refusal.Report.Message)
	case refused && refusal.Report.Code == pgerror.UndefinedObject:
		refusal.Report.Hint = "Postgres cannot decode WAL from a time without the publication. " +
			"Create it if it is missing. " + source.CopyAgain
	}
	return err
}

// explainFilterError adds the tables that have row filters, and a hint, to a data exception from the walsender. Such an
// error can only come from a row filter, and Postgres does not say whose. It cannot get past that change, so all tables
// are held up.
func (s *Stream) explainFilterError(err error) error {
	report, isReport := errors.AsType[*pgerror.Error](err)
	if !isReport || !client.IsDataException(report) {
		return err
	}
	var filtered []string
	for _, table := range slices.Concat(s.Tables.Review.Tables, s.Tables.Review.Joined) {
		if table.Now.Routes.HasRowFilter() {
			filtered = append(filtered, strconv.Quote(table.Now.Label()))
		}
	}
	report.Detail = "A row filter has failed on a change, which Postgres cannot send or pass."
	if filtered != nil {
		report.Message += ", in the row filter of table " + strings.Join(filtered, " or ")
	}
	return report.WithHint("Correct the filter on the publisher, and run serac.resync for all tables.")
}
