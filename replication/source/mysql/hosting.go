package mysql

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// hosting says how the settings of a server are changed. The zero one is for a server of one's own.
type hosting struct {
	// console is where a service, which forbids SET GLOBAL, has them.
	console string
	// logSwitch turns on the binary log there.
	logSwitch string
}

var (
	rds      = hosting{"the RDS parameter group", "Turn on automated backups, without which RDS writes no binary log."}
	aurora   = hosting{"the Aurora cluster's parameter group", "Set binlog_format = ROW in the Aurora cluster's parameter group, and restart the writer."}
	cloudSQL = hosting{"the Cloud SQL instance's database flags", "Turn on point-in-time recovery, without which Cloud SQL writes no binary log."}
	azure    = hosting{console: "Azure's server parameters"}
)

func (s *state) hosting() hosting {
	switch {
	case s.variables["aurora_version"] != "":
		return aurora
	case strings.HasPrefix(s.variables["basedir"], "/rdsdbbin/"):
		return rds
	case strings.Contains(s.version, "-google") || s.variables["cloudsql_iam_authentication"] != "":
		return cloudSQL
	case strings.Contains(s.version, "-azure") || s.variables["aad_auth_only"] != "":
		return azure
	default:
		return hosting{}
	}
}

func (h hosting) place() string { return cmp.Or(h.console, "the option file") }

func (h hosting) enableLog() string {
	return cmp.Or(h.logSwitch, "Turn on log_bin in "+h.place()+", and restart the publisher.")
}

// setGlobal is the fix for a variable that needs no restart.
func (s *state) setGlobal(variable, value string) string {
	const elsewhere = "A hosted service has this setting in its console."
	assignment := variable + " = " + value
	switch console := s.hosting().console; {
	case console != "":
		return source.Advice("Set %s in %s.", assignment, console)
	case s.mariaDB:
		return "SET GLOBAL " + assignment + "; -- and put it into the option file. " + elsewhere
	default:
		return "SET PERSIST " + assignment + "; -- " + elsewhere
	}
}

// inspectHostedRetention is for RDS and Aurora, which purge the log as soon as they can, whatever the variables say.
func (s *state) inspectHostedRetention(ctx context.Context, conn *connection) ([]source.Finding, error) {
	if host := s.hosting(); host != rds && host != aurora {
		return nil, nil
	}
	hours, err := conn.query(ctx, "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'")
	if err != nil && !hasCode(err, deniedCodes...) && !hasCode(err, mysql.ER_NO_SUCH_TABLE) {
		return nil, err
	}
	return inspectRetentionHours(hours), nil
}

// inspectRetentionHours takes no row if the account cannot read the setting.
func inspectRetentionHours(hours [][]string) []source.Finding {
	const object, keepAWeek = "binlog retention hours", "CALL mysql.rds_set_configuration('binlog retention hours', 168);"
	finding := source.Finding{Object: object, Fix: keepAWeek}
	switch {
	case len(hours) == 0:
		// The call could shorten a retention that is longer.
		finding.Fix = source.Advice("If CALL mysql.rds_show_configuration shows less than 168 hours: %s", keepAWeek)
		finding.Report = pgerror.New(pgerror.GeneralWarning, "the publisher purges its binary log at once, unless %q is set", object)
	case float64(number(hours[0][0])) < leastRetention.Hours():
		finding.Report = pgerror.New(pgerror.GeneralWarning, "%q is only %d on the publisher", object, number(hours[0][0]))
	default:
		return nil
	}
	finding.Report.Detail = "A subscription that falls behind by more than that retention has to copy all its tables again."
	finding.Report.Hint = "Keep the log for a week, with mysql.rds_set_configuration."
	return []source.Finding{finding}
}
