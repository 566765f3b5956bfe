// Package setup checks whether a server, an account and the published tables can be replicated exactly, and says how
// to mend what is wrong. Commands show its findings, and every new link repeats those that refuse.
package setup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/checkpoint"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
)

const (
	// leastConnections are a link's two, one that reads, one that watches for statements which wait for the reader's
	// lock, and one for a command or a short dump.
	leastConnections = 5
	// ampleConnections leave room for several readers, and for a copy that outlasts its link.
	ampleConnections = 10

	// leastRetention lets a subscription be down over a long weekend.
	leastRetention  = 3 * 24 * time.Hour
	retentionDetail = "A subscription that falls behind by more than that retention has to copy all its tables again."
)

// ReadingConnections is how many may read chunks at once, for an account that has a limit.
func ReadingConnections(server *publisher.Server) int64 {
	return max(server.MaxConnections-leastConnections+1, 1)
}

// Refusal returns the first reason why the log of some databases cannot be followed, or nil.
func Refusal(server *publisher.Server, databases []string) error {
	for _, finding := range slices.Concat(checkServer(server), checkFilters(server, databases)) {
		if finding.Refuses {
			return &source.Refusal{Report: finding.Report}
		}
	}
	return nil
}

// RefusalToResume is Refusal for a subscription that has a checkpoint. If the server that it has followed keeps changes
// out of its log, some may already be lost, and nothing will show that once the setting is mended. So that is a gap.
func RefusalToResume(server *publisher.Server, databases []string, from source.Checkpoint) error {
	if !checkpoint.IsOf(from, server) {
		return Refusal(server, databases)
	}
	unlogged := slices.DeleteFunc(checkServer(server), func(f source.Finding) bool {
		return !slices.Contains([]string{"log_bin", "log_slave_updates", "log_replica_updates"}, f.Object)
	})
	for _, finding := range slices.Concat(unlogged, checkFilters(server, databases)) {
		if finding.Refuses {
			gap := publisher.NewGap("the publisher has kept changes out of its binary log")
			gap.Lasting = true
			gap.Report.Detail = "Serac found that " + finding.Report.Message + "."
			gap.Report.Hint = finding.Report.Hint + " " + source.CopyAgain
			return gap
		}
	}
	return Refusal(server, databases)
}

func refusing(object, fix string, report *pgerror.Error) source.Finding {
	return source.Finding{Fatal: true, Refuses: true, Object: object, Fix: fix, Report: report}
}

func warning(format string, args ...any) *pgerror.Error {
	return pgerror.New(pgerror.GeneralWarning, format, args...)
}

func lacksPrivilege(s *publisher.Server, privilege string) source.Finding {
	grant := s.Grant(privilege, "*.*")
	report := pgerror.New(pgerror.InsufficientPrivilege, "account %q lacks %s on the publisher", s.Account, privilege).
		WithHint("Run %s there.", grant)
	return refusing(s.Account, grant+";", report)
}

// neededValues make the log have whole rows, with the names of their columns.
var neededValues = []struct{ variable, value string }{
	{"binlog_format", "ROW"},
	{"binlog_row_image", "FULL"},
	{"binlog_row_metadata", "FULL"},
	{"binlog_row_value_options", ""},
}

// checkServer looks at the server's variables and the account's limits.
func checkServer(s *publisher.Server) (findings []source.Finding) {
	host := hostingOf(s)
	refuseSetting := func(variable, fix, hint string) {
		value := cmp.Or(s.Variables[variable], "OFF")
		// A Postgres publisher's wal_level is refused with the same code.
		report := pgerror.New(pgerror.ProtocolViolation, "the publisher has %s = %s", variable, value).
			WithHint("%s", hint)
		findings = append(findings, refusing(variable, fix, report))
	}
	if s.Variables["log_bin"] != "ON" {
		refuseSetting("log_bin", source.Advice("%s", host.enableLog()), host.enableLog())
	}
	for _, need := range neededValues {
		if s.Variables[need.variable] != need.value {
			value := client.QuoteText(need.value)
			refuseSetting(need.variable, setGlobal(s, need.variable, value),
				"Set it to "+value+" there, and have the programs that write connect again.")
		}
	}
	if s.UnloggedReplica {
		variable := "log_replica_updates"
		if s.MariaDB {
			variable = "log_slave_updates"
		}
		fix := source.Advice("Turn on %s in %s, and restart the publisher.", variable, host.settingsLocation())
		refuseSetting(variable, fix,
			"It is a replica, whose log lacks what it replicates. Turn that on, or subscribe to its primary.")
	}
	if s.LogDenied {
		findings = append(findings, lacksPrivilege(s, "REPLICATION CLIENT"))
	}
	if !s.AllowsConnections(leastConnections) {
		const message = "account %q has max_user_connections = %d on the publisher"
		const detail = "A subscription needs %d connections while it copies, and %d to read several chunks at once."
		raise := fmt.Sprintf("ALTER USER %s WITH MAX_USER_CONNECTIONS %d", s.QuotedAccount(), ampleConnections)
		report := pgerror.New(pgerror.TooManyConnections, message, s.Account, s.MaxConnections).
			WithDetail(detail, leastConnections, ampleConnections).
			WithHint("Run %s there.", raise)
		findings = append(findings, refusing(s.Account, raise+";", report))
	}
	const expiry = "binlog_expire_logs_seconds"
	kept := time.Duration(client.Number(s.Variables[expiry])) * time.Second
	if kept > 0 && kept < leastRetention && s.Variables["binlog_expire_logs_auto_purge"] != "OFF" {
		report := warning("binlog_expire_logs_seconds is only %.0f on the publisher", kept.Seconds()).
			WithDetail(retentionDetail).
			WithHint("Keep the log for a week, if the disk has room for that.")
		findings = append(findings, source.Finding{Object: expiry, Fix: setGlobal(s, expiry, "604800"), Report: report})
	}
	return findings
}

// checkFilters looks at the options that keep databases out of the log.
func checkFilters(s *publisher.Server, databases []string) (findings []source.Finding) {
	const hint = "Start it without binlog_do_db and binlog_ignore_db."
	fix := source.Advice("Take binlog_do_db and binlog_ignore_db out of %s, and restart the publisher. "+
		"Its replicas then get those databases too, unless they have filters of their own.",
		hostingOf(s).settingsLocation())
	for _, name := range databases {
		listed := func(list string) bool { return slices.Contains(strings.Split(s.Fold(list), ","), s.Fold(name)) }
		switch {
		case s.Log.OnlyLogged != "" && !listed(s.Log.OnlyLogged), s.Log.OnlyLogged == "" && listed(s.Log.NotLogged):
			report := pgerror.New(pgerror.ProtocolViolation,
				"the publisher keeps database %q out of its binary log", name)
			findings = append(findings, refusing(name, fix, report.WithHint(hint)))
		case s.Log.OnlyLogged+s.Log.NotLogged != "":
			report := warning("the publisher logs only some databases").
				WithDetail("Its log lacks a TRUNCATE or ALTER TABLE in %q "+
					"if the session's default database is one of the others.", name).
				WithHint(hint)
			findings = append(findings, source.Finding{Object: name, Fix: fix, Report: report})
		}
	}
	return findings
}
