package setup

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
)

// hosting says how the settings of a server are changed. The zero one is for a server of one's own.
type hosting struct {
	// console is where a hosted service has the settings. Such services forbid SET GLOBAL.
	console string
	// logSwitch says how to turn on the binary log there.
	logSwitch string
}

var (
	rds = hosting{
		console:   "the RDS parameter group",
		logSwitch: "Turn on automated backups, without which RDS writes no binary log.",
	}
	aurora = hosting{
		console:   "the Aurora cluster's parameter group",
		logSwitch: "Set binlog_format = ROW in the Aurora cluster's parameter group, and restart the writer.",
	}
	cloudSQL = hosting{
		console:   "the Cloud SQL instance's database flags",
		logSwitch: "Turn on point-in-time recovery, without which Cloud SQL writes no binary log.",
	}
	azure = hosting{console: "Azure's server parameters"}
)

func hostingOf(s *publisher.Server) hosting {
	switch {
	case s.Variables["aurora_version"] != "":
		return aurora
	case strings.HasPrefix(s.Variables["basedir"], "/rdsdbbin/"):
		return rds
	case strings.Contains(s.Version, "-google") || s.Variables["cloudsql_iam_authentication"] != "":
		return cloudSQL
	case strings.Contains(s.Version, "-azure") || s.Variables["aad_auth_only"] != "":
		return azure
	default:
		return hosting{}
	}
}

// settingsLocation is where the settings are that need a restart.
func (h hosting) settingsLocation() string { return cmp.Or(h.console, "the option file") }

func (h hosting) enableLog() string {
	return cmp.Or(h.logSwitch, "Turn on log_bin in "+h.settingsLocation()+", and restart the publisher.")
}

// setGlobal is the fix for a variable that needs no restart.
func setGlobal(s *publisher.Server, variable, value string) string {
	const elsewhere = "A hosted service has this setting in its console."
	assignment := variable + " = " + value
	switch console := hostingOf(s).console; {
	case console != "":
		return source.Advice("Set %s in %s.", assignment, console)
	case s.MariaDB:
		return "SET GLOBAL " + assignment + "; -- and put it into the option file. " + elsewhere
	default:
		return "SET PERSIST " + assignment + "; -- " + elsewhere
	}
}

// checkHostedRetention checks how long RDS or Aurora keeps the binary log. By default they purge it as soon as they
// can, whatever the server's variables say.
func checkHostedRetention(ctx context.Context, s *publisher.Server, conn *client.Conn) ([]source.Finding, error) {
	if host := hostingOf(s); host != rds && host != aurora {
		return nil, nil
	}
	hours, err := conn.Query(ctx, "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'")
	if err != nil && !client.IsDenied(err) && !client.HasCode(err, mysql.ER_NO_SUCH_TABLE) {
		return nil, err
	}
	return checkRetentionHours(hours), nil
}

// checkRetentionHours warns if "binlog retention hours" is too low or unknown. hours is the result of the query for
// that setting, which is empty if the account cannot read it.
func checkRetentionHours(hours [][]string) []source.Finding {
	const object = "binlog retention hours"
	const keepAWeek = "CALL mysql.rds_set_configuration('binlog retention hours', 168);"
	finding := source.Finding{Object: object, Fix: keepAWeek}
	switch {
	case len(hours) == 0:
		// The call could shorten a retention that is longer.
		finding.Fix = source.Advice("If CALL mysql.rds_show_configuration shows less than 168 hours: %s", keepAWeek)
		finding.Report = warning("the publisher purges its binary log at once, unless %q is set", object)
	case float64(client.Number(hours[0][0])) < leastRetention.Hours():
		finding.Report = warning("%q is only %d on the publisher", object, client.Number(hours[0][0]))
	default:
		return nil
	}
	finding.Report.Detail = retentionDetail
	finding.Report.Hint = "Keep the log for a week, with mysql.rds_set_configuration."
	return []source.Finding{finding}
}
