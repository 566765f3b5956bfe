package client

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// setting is a session variable, and its value as SQL.
type setting struct{ name, value string }

// fixedSettings make results independent of the server's defaults.
// Text comes in the character set that it is stored in.
var fixedSettings = []setting{
	{"character_set_client", "'utf8mb4'"},
	{"character_set_connection", "'utf8mb4'"},
	{"character_set_results", "NULL"},
	{"sql_mode", "''"},
	{"time_zone", "'+00:00'"},
	{"autocommit", "1"},
	{"sql_quote_show_create", "1"},
	{"sql_select_limit", "18446744073709551615"},
	{"sql_big_selects", "1"},
	{"sql_auto_is_null", "0"},
	{"sql_buffer_result", "0"},
}

var (
	mysqlSettings   = []setting{{"max_execution_time", "0"}, {"information_schema_stats_expiry", "0"}}
	mariaDBSettings = []setting{
		{"max_statement_time", "0"},
		{"idle_transaction_timeout", "0"},
		{"idle_readonly_transaction_timeout", "0"},
	}
	// A server may hide the primary keys that it has generated, which its log has all the same.
	generatedKeys = setting{"show_gipk_in_create_table_and_information_schema", "1"}
)

// timeouts are not read back. A proxy or a hosted service may impose its own, and reaching one gives a visible error.
const timeouts = "lock_wait_timeout = 10, net_write_timeout = 86400, wait_timeout = 2000000"

// applySettings sets the session's variables and reads them back, since a proxy may answer a SET without passing it on.
func (c *Conn) applySettings(ctx context.Context) error {
	wanted := slices.Concat(fixedSettings, mysqlSettings)
	if c.MariaDB {
		wanted = slices.Concat(fixedSettings, mariaDBSettings)
	} else if c.IsAtLeast("8.0.30") {
		wanted = append(wanted, generatedKeys)
	}
	var assignments, checks []string
	for _, s := range wanted {
		assignments = append(assignments, s.name+" = "+s.value)
		checks = append(checks, fmt.Sprintf("@@session.%s <=> %s", s.name, s.value))
	}
	if err := c.Exec(ctx, "SET "+strings.Join(assignments, ", ")+", "+timeouts); err != nil {
		return err
	}
	kept, err := c.QueryRow(ctx, "SELECT "+strings.Join(checks, ", ")+" LIMIT 1")
	if err != nil {
		return err
	}
	for i, s := range wanted {
		if i >= len(kept) || kept[i] != "1" {
			const message = "the connection to the publisher did not keep the setting %s"
			report := pgerror.New(pgerror.ProtocolViolation, message, s.name).
				WithDetail("Serac set it to %s.", s.value).
				WithHint("Connect to the server directly, and not through a proxy that pools connections.")
			return &source.Refusal{Report: report}
		}
	}
	return nil
}
