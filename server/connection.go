package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/sql"
)

const (
	maxMessageBytes = 64 << 20
	outputBytes     = 64 << 10
	// finalWriteTimeout is how long a client that does not read can hold up a shutdown.
	finalWriteTimeout = time.Second
)

var (
	errCanceled = pgerror.New(pgerror.QueryCanceled, "canceling statement due to user request")
	errTimedOut = pgerror.New(pgerror.QueryCanceled, "canceling statement due to statement timeout")
	errHungUp   = errors.New("the client has gone")
)

// connection is one client. Only interrupt and hangUp may be called from other goroutines.
type connection struct {
	// hangUp ends the connection, and gives the client the cause.
	hangUp          context.CancelCauseFunc
	leaveLoginQueue func()
	// address is not valid unless the client came over TCP.
	address   netip.AddrPort
	encrypted bool

	input *pgproto3.Backend
	// output keeps its first error, so checking the last write or the flush is enough.
	output *bufio.Writer
	// encoded is a buffer for the next message. A large one is not kept.
	encoded []byte
	// inputErr is set if the input can no longer be followed.
	inputErr error

	// binding ties the login to the TLS certificate. It is empty without TLS.
	binding   scram.ChannelBinding
	cancelKey []byte
	session   *sql.Session
	// reported are the settings as the client was last told them.
	reported map[string]string
	portals  map[string]*portal

	mu sync.Mutex
	// running cancels what the client is waiting for.
	running context.CancelCauseFunc
}

// serve runs a connection, whose hangUp must end ctx.
func (s *server) serve(ctx context.Context, c *connection, accepted net.Conn) {
	defer c.leaveLoginQueue()
	defer c.hangUp(nil)
	defer accepted.Close()
	socket, binding, err := s.negotiate(ctx, accepted)
	if err != nil {
		if !errors.Is(err, errHungUp) {
			slog.Info("could not set up TLS", "client", accepted.RemoteAddr().String(), "cause", err)
		}
		return
	}
	defer socket.Close()
	// Reading ahead shows that the client has gone even while its statement runs.
	incoming, pump := io.Pipe()
	defer incoming.Close()
	task.Go(func() {
		_, _ = io.Copy(pump, socket) // however the input ends, the client has gone
		c.hangUp(errHungUp)
	})
	defer context.AfterFunc(ctx, func() {
		pump.CloseWithError(context.Cause(ctx))
		_ = socket.SetWriteDeadline(time.Now().Add(finalWriteTimeout))
	})()

	c.input = pgproto3.NewBackend(incoming, nil)
	c.output = bufio.NewWriterSize(socket, outputBytes)
	c.binding = binding
	_, c.encrypted = socket.(*tls.Conn)
	if tcp, isTCP := socket.RemoteAddr().(*net.TCPAddr); isTCP {
		c.address = tcp.AddrPort()
	}
	err = s.runSession(ctx, c)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	_, isNetworkError := errors.AsType[*net.OpError](err)
	if err == nil || isNetworkError || errors.Is(err, errHungUp) {
		return
	}
	report := pgerror.From(err, pgerror.ProtocolViolation)
	if !errors.Is(err, errShutdown) {
		slog.Info("closing a connection", "client", socket.RemoteAddr().String(), "cause", report.Message)
	}
	_ = socket.SetWriteDeadline(time.Now().Add(finalWriteTimeout))
	c.send(errorResponse("FATAL", report))
	_ = c.output.Flush() // the connection ends either way
}

func (s *server) runSession(ctx context.Context, c *connection) (err error) {
	defer pgerror.Recover(&err)
	defer s.endSession(c)
	deadline := time.AfterFunc(s.limits.LoginTimeout, func() {
		c.hangUp(pgerror.New(pgerror.QueryCanceled, "canceling authentication due to timeout"))
	})
	err = s.logIn(ctx, c)
	deadline.Stop()
	if err != nil || c.session == nil {
		return err
	}
	c.input.SetMaxBodyLen(maxMessageBytes)
	return c.answerRequests(ctx)
}

func (c *connection) receive() (pgproto3.FrontendMessage, error) {
	message, err := c.input.Receive()
	if exceeded, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		return nil, pgerror.New(pgerror.ProgramLimitExceeded, "a message of %d bytes is over the limit of %d",
			exceeded.ActualBodyLen, exceeded.MaxExpectedBodyLen)
	}
	return message, err
}

func (c *connection) write(message pgproto3.BackendMessage) error {
	encoded, err := message.Encode(c.encoded[:0])
	if err != nil {
		return err
	}
	if cap(encoded) <= outputBytes {
		c.encoded = encoded
	}
	_, err = c.output.Write(encoded)
	return err
}

// send is write for small messages, whose failure the next flush reports.
func (c *connection) send(message pgproto3.BackendMessage) { _ = c.write(message) }

func (c *connection) notify(severity pgerror.Severity, report *pgerror.Error) {
	c.send((*pgproto3.NoticeResponse)(errorResponse(string(severity), report)))
	_ = c.output.Flush() // the next flush reports it
}

func errorResponse(severity string, report *pgerror.Error) *pgproto3.ErrorResponse {
	// A NUL, which a parameter can bring into a message, would end the field early.
	clean := func(text string) string { return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", `\0`), "?") }
	return &pgproto3.ErrorResponse{
		Severity:            severity,
		SeverityUnlocalized: severity,
		Code:                report.Code,
		Message:             clean(report.Message),
		Detail:              clean(report.Detail),
		Hint:                clean(report.Hint),
		Where:               clean(report.Context),
		Position:            int32(report.Position),
	}
}

// ready ends a request: it commits an implicit transaction, reports changed settings and sends ReadyForQuery.
func (c *connection) ready() error {
	if c.session.Status() == 'I' {
		c.closePortals()
	}
	if err := c.session.EndRequest(); err != nil {
		if err := c.fail(err); err != nil {
			return err
		}
	}
	settings := c.session.ReportedSettings()
	for name, value := range settings {
		if before, sent := c.reported[name]; !sent || before != value {
			c.send(&pgproto3.ParameterStatus{Name: name, Value: value})
		}
	}
	c.reported = settings
	c.session.ReportIdle()
	c.send(&pgproto3.ReadyForQuery{TxStatus: c.session.Status()})
	return c.output.Flush()
}

// interruptibly runs work, which must depend on ctx, so that a cancel request or the timeout ends it.
func (c *connection) interruptibly(ctx context.Context, cancel context.CancelCauseFunc, work func() error) error {
	if timeout := c.session.StatementTimeout(); timeout > 0 {
		defer time.AfterFunc(timeout, func() { cancel(errTimedOut) }).Stop()
	}
	c.setRunning(cancel)
	defer c.setRunning(nil)
	err := work()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c *connection) setRunning(cancel context.CancelCauseFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = cancel
}

func (c *connection) interrupt(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running != nil {
		c.running(cause)
	}
}
