package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/statement"
)

// leastRetention lets a subscription be down over a long weekend.
const leastRetention = 3 * 24 * time.Hour

// leastConnections are the stream's, that for questions, and a snapshot's reader with two that find its position.
const leastConnections = 5

// state is what a server's settings allow.
type state struct {
	mariaDB   bool
	version   string
	variables map[string]string
	// id tells the server from the others that have its data.
	id      string
	account string
	// mostConnections is the account's limit, or 0.
	mostConnections int64
	// isReplica is set if its log lacks the changes that it takes from another server.
	isReplica bool
	log       logStatus
	// logDenied is set if the account may not ask for that.
	logDenied bool
	// foldsNames is set if the names of tables and databases have no case.
	foldsNames       bool
	shiftsTimestamps bool
}

func readState(ctx context.Context, conn *connection) (s *state, err error) {
	s = &state{mariaDB: conn.mariaDB, version: conn.version}
	s.variables, err = conn.settings(ctx, "SHOW GLOBAL VARIABLES", "log_bin", "binlog_format", "binlog_row_image", "binlog_row_metadata", "binlog_row_value_options",
		"binlog_expire_logs_seconds", "binlog_expire_logs_auto_purge", "binlog_order_commits", "gtid_mode", "server_id", "server_uuid", "lower_case_table_names",
		"innodb_native_foreign_keys", "log_slave_updates", "log_replica_updates", "wsrep_on", "wsrep_provider",
		"basedir", "aurora_version", "cloudsql_iam_authentication", "aad_auth_only")
	if err != nil {
		return nil, err
	}
	s.id, s.foldsNames = cmp.Or(s.variables["server_uuid"], s.variables["server_id"]), s.variables["lower_case_table_names"] != "0"
	if s.shiftsTimestamps, err = conn.shiftsTimestamps(ctx); err != nil {
		return nil, err
	}
	account, err := conn.first(ctx, "SELECT CURRENT_USER(), @@max_user_connections")
	if err != nil {
		return nil, err
	}
	s.account = account[0]
	s.mostConnections = number(account[1])
	if s.variables["log_bin"] != "ON" {
		// There is no log to ask about, but the server looks at the privilege first.
		_, err := conn.query(ctx, "SHOW BINARY LOGS")
		s.logDenied = hasCode(err, deniedCodes...)
		return s, nil
	}
	if s.log, err = conn.logStatus(ctx); hasCode(err, deniedCodes...) {
		s.logDenied, err = true, nil
	}
	if err == nil && !s.logDenied {
		s.isReplica, err = s.replicatesUnlogged(ctx, conn)
	}
	return s, err
}

// replicatesUnlogged reports whether the server now takes changes from another, and keeps them out of its log.
func (s *state) replicatesUnlogged(ctx context.Context, c *connection) (bool, error) {
	switch {
	case cmp.Or(s.variables["log_replica_updates"], s.variables["log_slave_updates"]) == "ON":
		return false, nil
	case s.variables["wsrep_on"] == "ON" && s.variables["wsrep_provider"] != "none":
		return true, nil
	case c.mariaDB:
		status, err := c.settings(ctx, "SHOW GLOBAL STATUS", "Slaves_running")
		return number(status["slaves_running"]) > 0, err
	}
	show := "SHOW REPLICA STATUS"
	if !isAtLeast(c.version, "8.0.22") {
		show = "SHOW SLAVE STATUS"
	}
	channels, err := c.query(ctx, show)
	return len(channels) > 0, err
}

// connectAgain makes one more connection to the same server.
func (s *Server) connectAgain(ctx context.Context, to *state) (*connection, error) {
	conn, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	variable := "server_uuid"
	if conn.mariaDB {
		variable = "server_id"
	}
	id, err := conn.first(ctx, "SELECT @@global."+variable)
	if err == nil && id[0] != to.id {
		err = errors.New("the publisher's address has come to lead to another server")
	}
	if err != nil {
		conn.close()
		return nil, err
	}
	return conn, nil
}

func (s *state) hasGTIDs() bool { return s.mariaDB || s.variables["gtid_mode"] == "ON" }

func (s *state) parseGTIDs(text string) (mysql.GTIDSet, error) {
	if s.mariaDB {
		return mysql.ParseMariadbGTIDSet(text)
	}
	return mysql.ParseMysqlGTIDSet(text)
}

// logsCascades reports whether the log has the rows that foreign keys change. Only MySQL 9.6 and later have the variable.
func (s *state) logsCascades() bool { return s.variables["innodb_native_foreign_keys"] == "OFF" }

func (s *state) followsCascade(p probed) bool { return len(p.cascades) > 0 && s.logsCascades() }

func (s *state) fold(name string) string {
	if s.foldsNames {
		return strings.ToLower(name)
	}
	return name
}

// key is the form in which names are compared.
func (s *state) key(name statement.Name) statement.Name {
	return statement.Name{Database: s.fold(name.Database), Table: s.fold(name.Table)}
}

func (s *state) quotedAccount() string {
	at := strings.LastIndexByte(s.account, '@')
	return quoteText(s.account[:max(at, 0)]) + "@" + quoteText(s.account[at+1:])
}

func (s *state) grant(privileges, object string) string {
	return "GRANT " + privileges + " ON " + object + " TO " + s.quotedAccount()
}

func (s *state) allowsConnections(count int64) bool {
	return s.mostConnections == 0 || s.mostConnections >= count
}

func (s *state) lacks(privilege string) source.Finding {
	grant := s.grant(privilege, "*.*")
	return source.Finding{Fatal: true, Refuses: true, Object: s.account, Fix: grant + ";",
		Report: pgerror.New(pgerror.InsufficientPrivilege, "account %q lacks %s on the publisher", s.account, privilege).WithHint("Run %s there.", grant)}
}

// inspect refuses a setting with the code that a Postgres publisher's wal_level gets.
func (s *state) inspect() (findings []source.Finding) {
	host := s.hosting()
	refuse := func(variable, fix, hint string) {
		findings = append(findings, source.Finding{Fatal: true, Refuses: true, Object: variable, Fix: fix,
			Report: pgerror.New(pgerror.ProtocolViolation, "the publisher has %s = %s", variable, cmp.Or(s.variables[variable], "OFF")).WithHint("%s", hint)})
	}
	if s.variables["log_bin"] != "ON" {
		refuse("log_bin", source.Advice("%s", host.enableLog()), host.enableLog())
	}
	for _, need := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_metadata", "FULL"}, {"binlog_row_value_options", ""}} {
		if s.variables[need[0]] != need[1] {
			refuse(need[0], s.setGlobal(need[0], quoteText(need[1])), "Set it to "+quoteText(need[1])+" there, and have the programs that write connect again.")
		}
	}
	if s.isReplica {
		variable := map[bool]string{true: "log_slave_updates", false: "log_replica_updates"}[s.mariaDB]
		refuse(variable, source.Advice("Turn on %s in %s, and restart the publisher.", variable, host.place()), "It is a replica, whose log lacks what it replicates. Turn that on, or subscribe to its primary.")
	}
	if s.logDenied {
		findings = append(findings, s.lacks("REPLICATION CLIENT"))
	}
	if !s.allowsConnections(leastConnections) {
		raise := fmt.Sprintf("ALTER USER %s WITH MAX_USER_CONNECTIONS %d", s.quotedAccount(), parallelConnections)
		findings = append(findings, source.Finding{Fatal: true, Refuses: true, Object: s.account, Fix: raise + ";",
			Report: pgerror.New(pgerror.TooManyConnections, "account %q has max_user_connections = %d on the publisher", s.account, s.mostConnections).
				WithDetail("A subscription needs %d connections while it copies, and %d to read a table in ranges.", leastConnections, parallelConnections).WithHint("Run %s there.", raise)})
	}
	kept := time.Duration(number(s.variables["binlog_expire_logs_seconds"])) * time.Second
	if kept > 0 && kept < leastRetention && s.variables["binlog_expire_logs_auto_purge"] != "OFF" {
		findings = append(findings, source.Finding{Object: "binlog_expire_logs_seconds", Fix: s.setGlobal("binlog_expire_logs_seconds", "604800"),
			Report: pgerror.New(pgerror.GeneralWarning, "binlog_expire_logs_seconds is only %.0f on the publisher", kept.Seconds()).
				WithDetail("A subscription that falls behind by more than that retention has to copy all its tables again.").WithHint("Keep the log for a week, if the disk has room for that.")})
	}
	return findings
}

// inspectFilters is for the options that keep databases out of the log.
func (s *state) inspectFilters(databases []string) (findings []source.Finding) {
	fix := source.Advice("Take binlog_do_db and binlog_ignore_db out of %s, and restart the publisher. "+
		"Its replicas then get those databases too, unless they have filters of their own.", s.hosting().place())
	for _, name := range databases {
		listed := func(list string) bool { return slices.Contains(strings.Split(s.fold(list), ","), s.fold(name)) }
		switch {
		case s.log.onlyLogged != "" && !listed(s.log.onlyLogged), s.log.onlyLogged == "" && listed(s.log.notLogged):
			findings = append(findings, source.Finding{Fatal: true, Refuses: true, Object: name, Fix: fix,
				Report: pgerror.New(pgerror.ProtocolViolation, "the publisher keeps database %q out of its binary log", name).WithHint("Start it without binlog_do_db and binlog_ignore_db.")})
		case s.log.onlyLogged+s.log.notLogged != "":
			findings = append(findings, source.Finding{Object: name, Fix: fix,
				Report: pgerror.New(pgerror.GeneralWarning, "the publisher logs only some databases").
					WithDetail("Its log lacks a TRUNCATE or ALTER TABLE in %q if the session's default database is one of the others.", name).WithHint("Start it without binlog_do_db and binlog_ignore_db.")})
		}
	}
	return findings
}

// refusal is the first reason why the log of some databases cannot be followed, or nil.
func (s *state) refusal(databases ...string) error {
	for _, finding := range slices.Concat(s.inspect(), s.inspectFilters(databases)) {
		if finding.Refuses {
			return &source.Refusal{Report: finding.Report}
		}
	}
	return nil
}
