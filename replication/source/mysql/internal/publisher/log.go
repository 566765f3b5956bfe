package publisher

import (
	"context"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/client"
)

// LogStatus is what the server says about its binary log.
type LogStatus struct {
	End binlog.Coordinates
	// BaseName is the name of a file without its number.
	BaseName string
	// OnlyLogged and NotLogged are the lists of databases in binlog_do_db and binlog_ignore_db.
	OnlyLogged, NotLogged string
}

func readLogStatus(ctx context.Context, conn *client.Conn) (status LogStatus, err error) {
	show := "SHOW BINARY LOG STATUS"
	if conn.MariaDB || !conn.IsAtLeast("8.2") {
		show = "SHOW MASTER STATUS"
	}
	values, err := conn.QueryRow(ctx, show)
	if err != nil {
		return status, err
	}
	status.End.Offset = client.Number(values[1])
	status.OnlyLogged = values[2]
	status.NotLogged = values[3]
	status.BaseName, status.End.File, err = binlog.SplitName(values[0])
	return status, err
}

// LogEnd asks where the log ends now. The server logs a transaction before it commits it, so queries may not yet see
// the last ones before that point.
func LogEnd(ctx context.Context, conn *client.Conn) (binlog.Coordinates, error) {
	status, err := readLogStatus(ctx, conn)
	return status.End, err
}

// LogSizes returns the size of each file that the server still keeps, by the file's number.
func LogSizes(ctx context.Context, conn *client.Conn) (map[int64]int64, error) {
	files, err := conn.Query(ctx, "SHOW BINARY LOGS")
	if err != nil {
		return nil, err
	}
	sizes := map[int64]int64{}
	for _, file := range files {
		_, number, err := binlog.SplitName(file[0])
		if err != nil {
			return nil, err
		}
		sizes[number] = client.Number(file[1])
	}
	return sizes, nil
}

// NewGap returns the error for changes that the log no longer has, or never had.
func NewGap(format string, args ...any) *source.Gap {
	report := pgerror.New(pgerror.ObjectNotInPrerequisiteState, format, args...).WithHint(source.CopyAgain)
	return &source.Gap{Report: report}
}

// HasGTIDs reports whether the server gives each transaction one.
func (s *Server) HasGTIDs() bool { return s.MariaDB || s.Variables["gtid_mode"] == "ON" }

// ParseGTIDs reads a set in this server's notation.
func (s *Server) ParseGTIDs(text string) (mysql.GTIDSet, error) {
	if s.MariaDB {
		return mysql.ParseMariadbGTIDSet(text)
	}
	return mysql.ParseMysqlGTIDSet(text)
}

// ExecutedGTIDs asks for all the transactions that the server has.
func (s *Server) ExecutedGTIDs(ctx context.Context, conn *client.Conn) (mysql.GTIDSet, error) {
	if s.MariaDB {
		return s.ReadGTIDs(ctx, conn, "gtid_binlog_pos")
	}
	return s.ReadGTIDs(ctx, conn, "gtid_executed")
}

// ReadGTIDs asks for the set in a global variable.
func (s *Server) ReadGTIDs(ctx context.Context, conn *client.Conn, variable string) (mysql.GTIDSet, error) {
	text, err := conn.QueryRow(ctx, "SELECT @@global."+variable)
	if err != nil {
		return nil, err
	}
	return s.ParseGTIDs(text[0])
}
