// Package publisher describes the one server that a link talks to: its identity, its settings, the extent of its
// binary log, and its character sets. It reports facts. Whether they are good enough is for package setup to say.
package publisher

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/statement"
)

// Server is a server as Open found it. It does not change afterwards, so goroutines may share it.
type Server struct {
	// ID tells the server from its replicas and its primary, which have the same data.
	ID      string
	Version string
	MariaDB bool
	// Started is when it did, in Unix seconds.
	Started int64
	// Variables has those of variableNames that the server knows.
	Variables map[string]string
	// Account is Serac's, as user@host. MaxConnections is its limit, or 0.
	Account        string
	MaxConnections int64
	// UnloggedReplica is set if the server takes changes from another, and keeps them out of its log.
	UnloggedReplica bool
	Log             LogStatus
	// LogDenied is set if the account may not ask for the log's status.
	LogDenied bool
	// FoldsNames is set if the names of tables and databases have no case.
	FoldsNames bool
	// ShiftsTimestamps is set if an ALTER that copies a table may change its TIMESTAMPs. See shiftsTimestamps.
	ShiftsTimestamps bool
	Charsets         *Charsets

	dialer *client.Dialer
}

var variableNames = []string{
	"log_bin", "binlog_format", "binlog_row_image", "binlog_row_metadata", "binlog_row_value_options",
	"binlog_expire_logs_seconds", "binlog_expire_logs_auto_purge", "binlog_order_commits", "gtid_mode",
	"server_id", "server_uuid", "lower_case_table_names", "innodb_native_foreign_keys",
	"log_slave_updates", "log_replica_updates", "wsrep_on", "wsrep_provider",
	"time_zone", "system_time_zone",
	"basedir", "aurora_version", "cloudsql_iam_authentication", "aad_auth_only",
}

// Open connects to whichever server answers now, and describes it. The caller closes the connection.
func Open(ctx context.Context, dialer *client.Dialer, charsets *Charsets) (*Server, *client.Conn, error) {
	conn, err := dialer.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	s := &Server{Version: conn.Version, MariaDB: conn.MariaDB, Charsets: charsets, dialer: dialer}
	if err := s.read(ctx, conn); err != nil {
		conn.Close()
		return nil, nil, err
	}
	return s, conn, nil
}

func (s *Server) read(ctx context.Context, conn *client.Conn) (err error) {
	if s.Variables, err = conn.Show(ctx, "GLOBAL VARIABLES", variableNames...); err != nil {
		return err
	}
	s.ID = cmp.Or(s.Variables["server_uuid"], s.Variables["server_id"])
	s.FoldsNames = s.Variables["lower_case_table_names"] != "0"
	if s.Started, err = readStart(ctx, conn); err != nil {
		return err
	}
	if s.ShiftsTimestamps, err = shiftsTimestamps(ctx, conn); err != nil {
		return err
	}
	account, err := conn.QueryRow(ctx, "SELECT CURRENT_USER(), @@max_user_connections")
	if err != nil {
		return err
	}
	s.Account = account[0]
	s.MaxConnections = client.Number(account[1])
	if s.Variables["log_bin"] != "ON" {
		// There is no log to ask about, but the server looks at the privilege first.
		s.LogDenied = client.IsDenied(conn.Exec(ctx, "SHOW BINARY LOGS"))
		return nil
	}
	s.Log, err = readLogStatus(ctx, conn)
	if client.IsDenied(err) {
		s.LogDenied = true
		return nil
	}
	if err != nil {
		return err
	}
	s.UnloggedReplica, err = s.ReplicatesUnlogged(ctx, conn)
	return err
}

// shiftsTimestamps reports whether the server's time zone has daylight saving time, and so an hour that comes twice.
// An ALTER that copies a table stores each TIMESTAMP again by way of local time, which moves those in that hour, and it
// logs no row. The query looks at this year, and at one before several countries gave up summer time. MariaDB copies
// the stored value as it is.
func shiftsTimestamps(ctx context.Context, conn *client.Conn) (bool, error) {
	if conn.MariaDB {
		return false, nil
	}
	shifts, err := conn.QueryRow(ctx, `SELECT count(*)
		FROM (SELECT makedate(2010, 15) AS day UNION SELECT makedate(year(now()), 15)) winters
		WHERE convert_tz(day + INTERVAL 180 DAY, '+00:00', @@global.time_zone)
			<> convert_tz(day, '+00:00', @@global.time_zone) + INTERVAL 180 DAY`)
	return err == nil && shifts[0] != "0", err
}

// ReplicatesUnlogged asks whether the server now takes changes from another, and keeps them out of its log.
func (s *Server) ReplicatesUnlogged(ctx context.Context, conn *client.Conn) (bool, error) {
	switch {
	case cmp.Or(s.Variables["log_replica_updates"], s.Variables["log_slave_updates"]) == "ON":
		return false, nil
	case s.Variables["wsrep_on"] == "ON" && s.Variables["wsrep_provider"] != "none":
		return true, nil
	case conn.MariaDB:
		status, err := conn.Show(ctx, "GLOBAL STATUS", "Slaves_running")
		return client.Number(status["slaves_running"]) > 0, err
	}
	show := "SHOW REPLICA STATUS"
	if !conn.IsAtLeast("8.0.22") {
		show = "SHOW SLAVE STATUS"
	}
	channels, err := conn.Query(ctx, show)
	return len(channels) > 0, err
}

// Connect makes one more connection to this very server. After a failover the address may lead to another, in whose
// log the same coordinates mean other transactions.
func (s *Server) Connect(ctx context.Context) (*client.Conn, error) {
	conn, err := s.dialer.Connect(ctx)
	if err != nil {
		return nil, err
	}
	variable := "server_uuid"
	if conn.MariaDB {
		variable = "server_id"
	}
	id, err := conn.QueryRow(ctx, "SELECT @@global."+variable)
	if err != nil || id[0] != s.ID {
		conn.Close()
		return nil, cmp.Or(err, errors.New("the publisher's address has come to lead to another server"))
	}
	return conn, nil
}

// LogsCascades reports whether the log has the rows that foreign keys change. That takes MySQL 9.6 or later.
func (s *Server) LogsCascades() bool { return s.Variables["innodb_native_foreign_keys"] == "OFF" }

// Fold returns the form in which this server compares the name of a database or a table.
func (s *Server) Fold(name string) string {
	if s.FoldsNames {
		return strings.ToLower(name)
	}
	return name
}

// FoldName folds both parts of a table's name. Maps of tables have such names as their keys.
func (s *Server) FoldName(name statement.Name) statement.Name {
	return statement.Name{Database: s.Fold(name.Database), Table: s.Fold(name.Table)}
}
