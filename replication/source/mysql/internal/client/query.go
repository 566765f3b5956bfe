package client

import (
	"cmp"
	"context"
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/replication/source/mysql/internal/wire"
)

// queryTimeout limits every query but the reading of tables and of the log, so only a lost connection should reach it.
const queryTimeout = 2 * time.Minute

// Query returns all values as text, with "" for NULL.
func (c *Conn) Query(ctx context.Context, sql string) (rows [][]string, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	err = c.During(ctx, func() error {
		result, err := c.execute(sql)
		if err != nil || result.Resultset == nil {
			return err
		}
		rows, err = textRows(result.Resultset)
		return err
	})
	return rows, err
}

func (c *Conn) execute(sql string) (_ *mysql.Result, err error) {
	defer c.abortIfUnreadable(&err)
	defer recoverDriver(&err)
	result, err := c.driver.Execute(sql)
	return result, serverError(err)
}

func textRows(result *mysql.Resultset) ([][]string, error) {
	var rows [][]string
	for i, values := range result.Values {
		texts := make([]string, len(values))
		for j := range values {
			text, err := result.GetString(i, j)
			if err != nil {
				return nil, err
			}
			// The catalog may have any bytes in an ENUM's label or an expression, and JSON would not keep them.
			texts[j] = strings.ToValidUTF8(text, "?")
		}
		rows = append(rows, texts)
	}
	return rows, nil
}

// QueryRow returns the first row of a query that must have one.
func (c *Conn) QueryRow(ctx context.Context, sql string) ([]string, error) {
	rows, err := c.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, ErrProtocol
	}
	return rows[0], nil
}

// Exec runs statements in turn, up to the first that fails.
func (c *Conn) Exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := c.Query(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// Show runs SHOW for some names in a list such as "GLOBAL VARIABLES". The keys of the result are in lower case.
func (c *Conn) Show(ctx context.Context, list string, names ...string) (map[string]string, error) {
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, QuoteText(name))
	}
	rows, err := c.Query(ctx, "SHOW "+list+" WHERE Variable_name IN ("+strings.Join(quoted, ", ")+")")
	values := map[string]string{}
	for _, pair := range rows {
		values[strings.ToLower(pair[0])] = pair[1]
	}
	return values, err
}

func (c *Conn) prepare(sql string) (_ *driver.Stmt, err error) {
	defer c.abortIfUnreadable(&err)
	defer recoverDriver(&err)
	prepared, err := c.driver.Prepare(sql)
	return prepared, serverError(err)
}

// Validate has the server check a statement's names and privileges, without running it.
func (c *Conn) Validate(ctx context.Context, sql string) error {
	return c.During(ctx, func() error {
		prepared, err := c.prepare(sql)
		if err != nil {
			return err
		}
		return serverError(prepared.Close())
	})
}

// EachRow runs a query as a prepared statement, and visits the packet of each row, whose values are in binary.
// go-mysql's own reader would print each date, and allocate for it. Most errors leave the connection Broken.
func (c *Conn) EachRow(ctx context.Context, sql string, visit func([]byte) error) error {
	return c.During(ctx, func() error {
		prepared, err := c.prepare(c.Comment + sql)
		if err != nil {
			return err
		}
		c.Broken = true
		err = c.executePrepared(prepared.ID, visit)
		if err != nil && !HasCode(err, mysql.ER_TABLE_DEF_CHANGED) {
			return err
		}
		c.Broken = false
		return cmp.Or(err, serverError(prepared.Close()))
	})
}

// EachStrings is EachRow for a query of so many columns, which are all strings and never NULL. Their bytes are as the
// server has them, and only valid during the call of visit.
func (c *Conn) EachStrings(ctx context.Context, sql string, columns int, visit func([][]byte) error) error {
	// A row has a header of one byte, and a bitmap of its NULLs with two spare bits.
	skipped := uint64(1 + (columns+2+7)/8)
	values := make([][]byte, columns)
	return c.EachRow(ctx, sql, func(packet []byte) error {
		in := wire.NewCursor(packet)
		in.Skip(skipped)
		for i := range values {
			values[i] = in.PackedBytes()
		}
		if in.Failed() || in.Len() > 0 {
			return ErrProtocol
		}
		return visit(values)
	})
}

func (c *Conn) executePrepared(id uint32, visit func([]byte) error) error {
	command := binary.LittleEndian.AppendUint32([]byte{packetHeaderBytes: mysql.COM_STMT_EXECUTE}, id)
	command = append(command, 0, 1, 0, 0, 0) // no cursor, one iteration
	if err := c.Send(command); err != nil {
		return err
	}
	// The answer has the count of the columns, a list of the columns, and a list of the rows. EOF ends each list.
	if _, err := c.Receive(); err != nil {
		return err
	}
	for endedLists := 0; endedLists < 2; {
		packet, err := c.Receive()
		switch {
		case err != nil:
			return err
		case packet[0] == mysql.EOF_HEADER:
			endedLists++
		case endedLists > 0:
			if err := visit(packet); err != nil {
				return err
			}
		}
	}
	return nil
}

// QuoteName quotes an identifier.
func QuoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// QuoteText makes a literal for the empty sql_mode that every Conn has.
func QuoteText(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(text) + "'"
}

// PlainWord matches what is safe to put into SQL without quotes, where the syntax allows none.
var PlainWord = regexp.MustCompile(`^\w+$`)

// Number reads a value of a result. NULL gives 0.
func Number(text string) int64 {
	value, _ := strconv.ParseInt(text, 10, 64)
	return value
}
