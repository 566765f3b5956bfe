package publisher

import (
	"context"
	"fmt"

	"serac/replication/source/mysql/internal/client"
)

// Instance names this run of the server. After a restart, the server may lack commits that queries have seen: it may
// have crashed before it had synced them, or its files may have been restored.
func (s *Server) Instance() string { return fmt.Sprint(s.ID, "/", s.Started) }

// Clock returns the server's time, in Unix seconds. The times in the log are from the same clock.
func Clock(ctx context.Context, conn *client.Conn) (int64, error) {
	now, err := conn.QueryRow(ctx, "SELECT unix_timestamp()")
	if err != nil {
		return 0, err
	}
	return client.Number(now[0]), nil
}

// readStart works out when the server started. It only shows its uptime, so the result is exact if the clock has the
// same second before and after that question. One that is off by a second only looks like a restart.
func readStart(ctx context.Context, conn *client.Conn) (started int64, _ error) {
	const attempts = 5
	for range attempts {
		before, err := Clock(ctx, conn)
		if err != nil {
			return 0, err
		}
		status, err := conn.Show(ctx, "GLOBAL STATUS", "Uptime")
		if err != nil {
			return 0, err
		}
		after, err := Clock(ctx, conn)
		if err != nil {
			return 0, err
		}
		started = before - client.Number(status["uptime"])
		if before == after {
			break
		}
	}
	return started, nil
}
