package server

import (
	"errors"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"serac/internal/pgerror"
	"serac/sql"
)

func copyFormats(columns int, binary bool) (overall byte, each []uint16) {
	if binary {
		overall = pgproto3.BinaryFormat
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}

func (c *connection) copyOut(result *sql.Result) error {
	overall, each := copyFormats(result.Copy.Columns, result.Copy.Binary)
	c.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	for {
		piece, err := result.Next()
		if errors.Is(err, io.EOF) {
			result.Close()
			c.send(&pgproto3.CopyDone{})
			return c.write(&pgproto3.CommandComplete{CommandTag: []byte(result.Tag(0))})
		}
		if err != nil {
			return err
		}
		if err := c.write(&pgproto3.CopyData{Data: piece[0]}); err != nil {
			return err
		}
	}
}

// copyInput reads the client's CopyData messages.
type copyInput struct {
	*connection
	unread []byte
	err    error
}

func (c *connection) copyIn(columns int, binary bool) io.Reader {
	overall, each := copyFormats(columns, binary)
	c.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	return &copyInput{connection: c, err: c.output.Flush()}
}

func (in *copyInput) Read(into []byte) (int, error) {
	for len(in.unread) == 0 {
		if in.err != nil {
			return 0, in.err
		}
		in.unread, in.err = in.receiveData()
	}
	n := copy(into, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}

// receiveData reads one message, and returns its data if it has any. It returns io.EOF at the end of the COPY.
func (in *copyInput) receiveData() ([]byte, error) {
	message, err := in.receive()
	if err != nil {
		in.inputErr = err
		return nil, pgerror.From(err, pgerror.ConnectionFailure)
	}
	switch message := message.(type) {
	case *pgproto3.CopyData:
		return message.Data, nil
	case *pgproto3.CopyDone:
		return nil, io.EOF
	case *pgproto3.CopyFail:
		return nil, pgerror.New(pgerror.QueryCanceled, "COPY from stdin failed: %s", message.Message)
	case *pgproto3.Flush, *pgproto3.Sync: // sent before the client knew that this was a COPY
		return nil, nil
	default:
		in.inputErr = pgerror.New(pgerror.ProtocolViolation, "unexpected message %T during COPY from stdin", message)
		return nil, in.inputErr
	}
}
