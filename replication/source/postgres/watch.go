package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// heartbeatPeriod is how often the stream makes sure that no commit waits for it, and that it is still heard.
	heartbeatPeriod = 5 * time.Second
	// silenceLimit is how long the publisher may leave a simple question unanswered.
	silenceLimit = 20 * time.Second
)

// watchPublisher ends the stream when the publisher stops answering other connections. One that is
// shutting down waits until all that it sent is acknowledged, so it must not be kept waiting for a batch.
// The question that it asks is one that has to be asked now and then anyway.
func (s *stream) watchPublisher(ctx context.Context, socket *socket) error {
	ticker := time.NewTicker(feedbackPeriod)
	defer ticker.Stop()
	for asked, doubted := time.Now(), false; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		if !s.urged.Swap(false) && time.Since(asked) < heartbeatPeriod {
			continue
		}
		silence := socket.silence()
		if silence > heartbeatPeriod {
			s.Hurry()
		}
		err := s.ask(ctx, func(ctx context.Context, conn *connection) (err error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			// A publisher that still sends is only slow.
			defer time.AfterFunc(silenceLimit, func() {
				if socket.silence() > silenceLimit/2 {
					cancel()
				}
			}).Stop()
			if doubted, err = s.checkSilence(ctx, conn, silence, doubted); err != nil {
				return err
			}
			return checkNotSynchronous(ctx, conn)
		})
		if ctx.Err() == nil && (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)) {
			return errors.New("the publisher has stopped answering")
		} else if err != nil {
			return err
		}
		asked = time.Now()
	}
}

// checkSilence ends a stream whose walsender has been idle twice in a row, though nothing arrives. Silence alone proves
// nothing: a walsender can be busy for minutes with a large transaction. One that is cut off would keep the slot until
// wal_sender_timeout, which may be never, so it is told to go.
func (s *stream) checkSilence(ctx context.Context, conn *connection, silence time.Duration, doubted bool) (idle bool, err error) {
	if silence < silenceLimit {
		return false, nil
	}
	own := fmt.Sprintf("FROM pg_stat_activity WHERE pid = %d AND to_json(backend_start) #>> '{}' = %s", s.sender.PID, quoteText(s.sender.Started))
	if err := conn.query(ctx, &idle, `SELECT to_json(NOT EXISTS (SELECT `+own+` AND coalesce(wait_event_type, '') NOT IN ('Client', 'Activity')))`); err != nil || !idle || !doubted {
		return idle, err
	}
	if _, err := conn.exec(ctx, "SELECT pg_terminate_backend(pid) "+own); err != nil {
		return idle, fmt.Errorf("the stream from the publisher has gone silent: %v", err) //nolint:errorlint // a refusal to end the walsender passes too
	}
	return idle, errors.New("the stream from the publisher has gone silent")
}

// sender is the walsender's process.
type sender struct {
	PID     int
	Started string
}

func readSender(ctx context.Context, conn *connection) (own sender, err error) {
	err = conn.query(ctx, &own, `SELECT json_build_object('pid', pid, 'started', backend_start) FROM pg_stat_get_activity(pg_backend_pid())`)
	return own, err
}
