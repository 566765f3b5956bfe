package server

import (
	"bytes"
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"serac/internal/pgerror"
	"serac/sql"
)

// The kinds of object that a Describe or Close message names.
const (
	ofStatement = 'S'
	ofPortal    = 'P'
)

func (c *connection) parse(ctx context.Context, message *pgproto3.Parse) error {
	c.session.ReportQuery(message.Query)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	err := c.interruptibly(ctx, cancel, func() error {
		return c.session.Prepare(ctx, message.Name, message.Query, message.ParameterOIDs)
	})
	if err != nil {
		return err
	}
	return c.write(&pgproto3.ParseComplete{})
}

func (c *connection) bind(ctx context.Context, message *pgproto3.Bind) error {
	statement, err := c.session.Prepared(message.PreparedStatement)
	if err != nil {
		return err
	}
	c.session.ReportQuery(statement.Text)
	if err := c.session.Admit(statement); err != nil {
		return err
	}
	name := message.DestinationPortal
	if name == "" {
		c.closePortal(name)
	}
	switch {
	case c.portals[name] != nil:
		return pgerror.New(pgerror.DuplicateCursor, "cursor %q already exists", name)
	case len(c.portals) >= maxPortals:
		return pgerror.New(pgerror.ProgramLimitExceeded, "a session can have at most %d open portals", maxPortals).
			WithHint("Close some, or end the transaction.")
	case len(message.Parameters) != len(statement.Parameters):
		return pgerror.New(pgerror.ProtocolViolation,
			"bind message supplies %d parameters, but prepared statement %q requires %d",
			len(message.Parameters), message.PreparedStatement, len(statement.Parameters))
	}
	binary, err := expandFormats(message.ParameterFormatCodes, len(message.Parameters), "parameter")
	if err != nil {
		return err
	}
	call := sql.Call{Statement: statement}
	for i, value := range message.Parameters {
		call.Arguments = append(call.Arguments, sql.Argument{Value: bytes.Clone(value), Binary: binary[i]})
	}
	if statement.Fields != nil {
		if call.Binary, err = expandFormats(message.ResultFormatCodes, len(statement.Fields), "result"); err != nil {
			return err
		}
	}
	c.portals[name] = newPortal(ctx, call)
	return c.write(&pgproto3.BindComplete{})
}

// expandFormats gives each of count values its format. No code means text, and one code is for all.
func expandFormats(codes []int16, count int, kind string) ([]bool, error) {
	if len(codes) > 1 && len(codes) != count {
		return nil, pgerror.New(pgerror.ProtocolViolation, "bind message has %d %s formats, but %d are needed",
			len(codes), kind, count)
	}
	binary := make([]bool, count)
	if len(codes) == 0 {
		return binary, nil
	}
	for i := range binary {
		code := codes[i%len(codes)]
		if code != pgproto3.BinaryFormat && code != pgproto3.TextFormat {
			return nil, pgerror.New(pgerror.InvalidParameterValue, "unsupported format code: %d", code)
		}
		binary[i] = code == pgproto3.BinaryFormat
	}
	return binary, nil
}

func (c *connection) describe(message *pgproto3.Describe) error {
	switch message.ObjectType {
	case ofStatement:
		statement, err := c.session.Prepared(message.Name)
		if err != nil {
			return err
		}
		c.send(&pgproto3.ParameterDescription{ParameterOIDs: statement.Parameters})
		return c.write(rowDescription(statement.Fields, nil))
	case ofPortal:
		if fields := c.session.CursorFields(message.Name); fields != nil {
			return c.write(rowDescription(fields, nil))
		}
		p, err := c.portal(message.Name)
		if err != nil {
			return err
		}
		return c.write(rowDescription(p.call.Fields, p.call.Binary))
	default:
		return pgerror.New(pgerror.ProtocolViolation, "invalid DESCRIBE message subtype %d", message.ObjectType)
	}
}

func (c *connection) execute(message *pgproto3.Execute) error {
	p, err := c.portal(message.Portal)
	if err != nil {
		return err
	}
	c.session.ReportQuery(p.call.Text)
	if err := c.session.Admit(p.call.Statement); err != nil {
		return err
	}
	defer c.dropEndedPortals()
	return c.run(p, message.MaxRows)
}

func (c *connection) close(message *pgproto3.Close) error {
	switch message.ObjectType {
	case ofStatement:
		c.session.Forget(message.Name)
	case ofPortal:
		c.closePortal(message.Name)
	default:
		return pgerror.New(pgerror.ProtocolViolation, "invalid CLOSE message subtype %d", message.ObjectType)
	}
	return c.write(&pgproto3.CloseComplete{})
}
