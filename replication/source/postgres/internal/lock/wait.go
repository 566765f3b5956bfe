package lock

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"serac/replication/source"
)

// reportPeriod is how long a wait lasts before it is told, and then how often it is told again.
const reportPeriod = time.Second

// Wait tells of a wait at the publisher, unless that is short.
type Wait struct {
	Since time.Time
	Tell  func(what string)

	// told is zero if there is nothing to take back.
	told time.Time
}

// Report says what is being waited for.
func (w *Wait) Report(what string) {
	if time.Since(w.Since) >= reportPeriod && time.Since(w.told) >= reportPeriod {
		w.told = time.Now()
		w.Tell(what)
	}
}

// End takes back what has been told.
func (w *Wait) End() {
	if !w.told.IsZero() {
		w.told = time.Time{}
		w.Tell("")
	}
}

// Logged returns a Wait.Tell for a table, which also logs each new cause of a wait.
func Logged(config source.Config, label string, table int, waiting source.Waiting) func(what string) {
	var last atomic.Value
	return func(what string) {
		previous := last.Swap(what)
		if what != "" && what != previous {
			slog.Info("a read is waiting for "+what, "subscription", config.Subscription, "table", label)
		}
		waiting(table, what)
	}
}

// sessionsQuery leaves out the sessions' statements, which may hold values that a reader of Serac's views must not see.
const sessionsQuery = `SELECT to_json(string_agg(CASE pid WHEN 0 THEN 'a prepared transaction'
		ELSE concat('pid ', pid, ' of role ' || usename, ' (' || nullif(application_name, '') || ')') END,
		', ' ORDER BY pid))
	FROM (SELECT DISTINCT * FROM (%s) pids) blocker (pid) LEFT JOIN pg_stat_activity USING (pid)`

// Sessions returns a query that names some sessions for a message, by pid, role and application. It takes a query of
// their process ids, in which 0 stands for a prepared transaction.
func Sessions(pids string) string { return fmt.Sprintf(sessionsQuery, pids) }
