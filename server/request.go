package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5/pgproto3"

	"serac/internal/catalogdb"
	"serac/internal/pgerror"
	"serac/sql"
)

// answerRequests is the main loop of a session. It returns when the connection has to end.
func (c *connection) answerRequests(ctx context.Context) error {
	// After an error, the rest of an extended request is skipped.
	skipping := false
	for {
		stopTimer := c.session.LimitIdleTime()
		message, err := c.receive()
		stopTimer()
		if err != nil {
			return err
		}
		switch message.(type) {
		case *pgproto3.Terminate:
			return nil
		case *pgproto3.Sync:
			skipping = false
		}
		if skipping {
			continue
		}
		if err := c.handle(ctx, message); err != nil {
			skipping = true
			if ctx.Err() != nil || c.inputErr != nil {
				return cmp.Or(c.inputErr, err)
			}
			if err := c.fail(err); err != nil {
				return err
			}
		}
		switch message.(type) {
		case *pgproto3.Query, *pgproto3.Sync, *pgproto3.FunctionCall:
			skipping = false
			if err := c.ready(); err != nil {
				return err
			}
		}
	}
}

func (c *connection) handle(ctx context.Context, message pgproto3.FrontendMessage) error {
	switch message := message.(type) {
	case *pgproto3.Query:
		return c.simpleQuery(ctx, message.String)
	case *pgproto3.Parse:
		return c.parse(ctx, message)
	case *pgproto3.Bind:
		return c.bind(ctx, message)
	case *pgproto3.Describe:
		return c.describe(message)
	case *pgproto3.Execute:
		return c.execute(message)
	case *pgproto3.Close:
		return c.close(message)
	case *pgproto3.Flush:
		return c.output.Flush()
	case *pgproto3.FunctionCall:
		return pgerror.Unsupported("the function call protocol")
	// A client may send its data before it has heard that COPY was refused.
	case *pgproto3.Sync, *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail:
		return nil
	default:
		return pgerror.New(pgerror.ProtocolViolation, "unexpected message %T", message)
	}
}

// fail aborts the transaction and reports an error to the client. It returns only a failure to send the report.
func (c *connection) fail(err error) error {
	c.session.Fail()
	c.dropEndedPortals()
	if errors.Is(err, catalogdb.ErrUnreachable) {
		err = pgerror.New(pgerror.IOError, "%v", err).WithHint("Run the statement again when that database is back.")
	}
	if catalogdb.IsFull(err) {
		err = pgerror.NoSpace(fmt.Errorf("write catalog.db in the data folder: %w", err))
	}
	c.send(errorResponse("ERROR", pgerror.From(err, pgerror.InternalError)))
	if err := c.output.Flush(); err != nil {
		return err
	}
	if _, isExpected := errors.AsType[*pgerror.Error](err); !isExpected {
		slog.Error("a statement failed", "error", err)
	}
	return nil
}

func (c *connection) simpleQuery(ctx context.Context, text string) error {
	c.session.ReportQuery(text)
	c.session.Forget("")
	c.closePortal("")
	statements, err := sql.Parse(text)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		p := newPortal(ctx, sql.Call{Statement: statement})
		p.describesRows = true
		err := c.run(p, 0)
		p.close()
		if err != nil {
			return err
		}
		c.dropEndedPortals()
	}
	return nil
}
