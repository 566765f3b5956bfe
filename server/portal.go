package server

import (
	"context"
	"errors"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"

	"serac/internal/pgerror"
	"serac/sql"
)

// maxPortals bounds the queries that one session can leave half read.
const maxPortals = 100

// portal is a statement with its arguments, which may be run in several steps.
type portal struct {
	call sql.Call
	// ctx lasts across the steps.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// describesRows is set in a simple query, which gets a RowDescription without sending Describe.
	describesRows bool
	started       bool
	result        *sql.Result
}

func newPortal(ctx context.Context, call sql.Call) *portal {
	p := &portal{call: call}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	return p
}

func (p *portal) close() {
	p.cancel(nil)
	if p.result != nil {
		p.result.Close()
		p.result = nil
	}
}

func (c *connection) portal(name string) (*portal, error) {
	if c.portals[name] == nil {
		return nil, pgerror.New(pgerror.InvalidCursorName, "portal %q does not exist", name)
	}
	return c.portals[name], nil
}

func (c *connection) closePortal(name string) {
	if p := c.portals[name]; p != nil {
		p.close()
		delete(c.portals, name)
	}
}

func (c *connection) closePortals() {
	for name := range c.portals {
		c.closePortal(name)
	}
}

// dropEndedPortals closes the portals once their transaction is over.
func (c *connection) dropEndedPortals() {
	if c.session.Idle() {
		c.closePortals()
	}
}

// run sends up to limit rows, or all if it is 0.
func (c *connection) run(p *portal, limit uint32) error {
	if p.started && (p.result == nil || p.result.Fields == nil) {
		return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "the portal cannot be run again")
	}
	err := c.interruptibly(p.ctx, p.cancel, func() (err error) {
		if !p.started {
			p.started = true
			p.call.Input = c.copyIn
			if p.result, err = c.session.Execute(p.ctx, p.call); err != nil {
				return err
			}
			if p.describesRows && p.result.Fields != nil {
				c.send(rowDescription(p.result.Fields, nil))
			}
		}
		if p.result.Copy != nil {
			return c.copyOut(p.result)
		}
		return c.sendRows(p, int(limit))
	})
	if err != nil {
		p.close()
	}
	return err
}

func (c *connection) sendRows(p *portal, limit int) (err error) {
	var row pgproto3.DataRow
	for count := 0; limit == 0 || count < limit; count++ {
		if row.Values, err = p.result.Next(); errors.Is(err, io.EOF) {
			p.result.Close()
			if tag := p.result.Tag(count); tag != "" {
				return c.write(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
			}
			return c.write(&pgproto3.EmptyQueryResponse{})
		}
		if err != nil {
			return err
		}
		if err := c.write(&row); err != nil {
			return err
		}
	}
	return c.write(&pgproto3.PortalSuspended{})
}

func rowDescription(fields []sql.Field, binary []bool) pgproto3.BackendMessage {
	if fields == nil {
		return &pgproto3.NoData{}
	}
	description := &pgproto3.RowDescription{}
	for i, field := range fields {
		described := pgproto3.FieldDescription{
			Name:         []byte(field.Name),
			DataTypeOID:  field.OID,
			DataTypeSize: field.Size,
			TypeModifier: field.Modifier,
		}
		if binary != nil && binary[i] {
			described.Format = pgproto3.BinaryFormat
		}
		description.Fields = append(description.Fields, described)
	}
	return description
}
