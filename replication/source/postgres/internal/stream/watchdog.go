package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/setup"
	"serac/replication/source/postgres/internal/socket"
)

const (
	// checkPeriod is how often the watchdog asks the publisher.
	checkPeriod = 5 * time.Second
	// silenceLimit is how long the publisher may leave a simple question unanswered.
	silenceLimit = 20 * time.Second
)

// watchdog ends the stream when the publisher stops answering on the control connection, when the stream has been cut
// off without an error, or when the publisher's commits have begun to wait for Serac.
//
// A publisher that shuts down ends the control connection first, and then waits until all that it has sent is
// acknowledged. It must not be kept waiting for a batch, so the watchdog checks at once when it asks for a reply.
type watchdog struct {
	control   *client.Shared
	walsender client.Backend
	socket    *socket.Conn
	feedback  *Feedback
	// wasIdle is set if the last check found the stream silent and the walsender idle.
	wasIdle bool
}

func (w *watchdog) run(ctx context.Context) error {
	ticker := time.NewTicker(feedbackPeriod)
	defer ticker.Stop()
	checkedAt := time.Now()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		wasAsked := w.feedback.wasAsked.Swap(false)
		if !wasAsked && time.Since(checkedAt) < checkPeriod {
			continue
		}
		silence := w.socket.Silence()
		if silence > checkPeriod {
			w.feedback.RequestPosition()
		}
		err := w.control.Use(ctx, func(ctx context.Context, conn *client.Conn) error {
			return w.check(ctx, conn, silence)
		})
		if ctx.Err() == nil && (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)) {
			return errors.New("the publisher has stopped answering")
		}
		if err != nil {
			return err
		}
		checkedAt = time.Now()
	}
}

func (w *watchdog) check(ctx context.Context, conn *client.Conn, silence time.Duration) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := time.AfterFunc(silenceLimit, func() {
		// A publisher that still sends is only slow.
		if w.socket.Silence() > silenceLimit/2 {
			cancel()
		}
	})
	defer timeout.Stop()
	if err := w.checkSilence(ctx, conn, silence); err != nil {
		return err
	}
	return setup.CheckNotSynchronous(ctx, conn)
}

// checkSilence ends a stream whose walsender has been idle twice in a row, though nothing arrives. Silence alone proves
// nothing: a walsender can be busy for minutes with a large transaction. One that is cut off would keep the slot until
// wal_sender_timeout, which may be never, so it is terminated.
func (w *watchdog) checkSilence(ctx context.Context, conn *client.Conn, silence time.Duration) error {
	if silence < silenceLimit {
		w.wasIdle = false
		return nil
	}
	own := fmt.Sprintf("FROM pg_stat_activity WHERE pid = %d AND to_json(backend_start) #>> '{}' = %s",
		w.walsender.PID, quote.Text(w.walsender.Started))
	const isBusy = "coalesce(wait_event_type, '') NOT IN ('Client', 'Activity')"
	var idle bool
	if err := conn.Query(ctx, &idle, "SELECT to_json(NOT EXISTS (SELECT "+own+" AND "+isBusy+"))"); err != nil {
		return err
	}
	if !idle || !w.wasIdle {
		w.wasIdle = idle
		return nil
	}
	if _, err := conn.Exec(ctx, "SELECT pg_terminate_backend(pid) "+own); err != nil {
		// The cause is not wrapped: the failure is transient even if the publisher has refused.
		return errors.New("the stream from the publisher has gone silent: " + err.Error())
	}
	return errors.New("the stream from the publisher has gone silent")
}
