// Package slot makes, checks, alters and drops replication slots. Whatever changes a slot needs a walsender connection.
package slot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/wal"
)

const (
	// releaseTimeout bounds the wait for a slot's last user to let go of it.
	releaseTimeout = 30 * time.Second
	// FailoverMajor is the first release that can keep a slot on its standbys.
	FailoverMajor = 17
)

// Slot is a subscription's slot, by its name.
type Slot string

// State is what pg_replication_slots says of a slot.
type State struct {
	// Confirmed is the LSN that was last acknowledged. It is "" while the slot is being made.
	Confirmed string
	Lost      bool
	Active    bool
	// Usable is set for a slot that pgoutput reads in this database, without two-phase messages.
	Usable bool
}

const stateQuery = `SELECT json_build_object('confirmed', confirmed_flush_lsn, 'active', active,
	'usable', plugin = 'pgoutput' AND database = current_database() AND NOT two_phase,
	'lost', wal_status = 'lost' OR to_jsonb(s)->>'conflicting' = 'true'
		OR to_jsonb(s)->>'invalidation_reason' IS NOT NULL)
	FROM pg_replication_slots s WHERE slot_name = `

// Read returns nil if the slot does not exist.
func (s Slot) Read(ctx context.Context, conn *client.Conn) (*State, error) {
	var state *State
	err := conn.Query(ctx, &state, stateQuery+quote.Text(string(s)))
	return state, err
}

// ErrUnusable is the error for a slot that is not State.Usable.
func (s Slot) ErrUnusable() *pgerror.Error {
	return pgerror.New(pgerror.ObjectNotInPrerequisiteState,
		"replication slot %q is not a pgoutput slot of this database, or has two-phase decoding", s).
		WithHint("Check the database in the connection string, and slot_name.")
}

// AwaitRelease gives the walsender of an earlier connection a moment to let go of the slot.
func (s Slot) AwaitRelease(ctx context.Context, conn *client.Conn) {
	deadline := time.Now().Add(client.CloseTimeout)
	for time.Now().Before(deadline) {
		state, err := s.Read(ctx, conn)
		if err != nil || state == nil || !state.Active {
			return
		}
		time.Sleep(client.PollPeriod)
	}
}

// Check makes sure that the slot still has everything after the position.
func (s Slot) Check(ctx context.Context, conn *client.Conn, from source.Position) error {
	state, err := s.Read(ctx, conn)
	if err != nil {
		return err
	}
	return s.checkState(state, from)
}

func (s Slot) checkState(state *State, from source.Position) error {
	switch {
	// A connection to the wrong database must fail here. A review would take all tables for dropped.
	case state != nil && !state.Usable:
		return &source.Refusal{Report: s.ErrUnusable()}
	case state == nil || state.Confirmed == "":
		return wal.Gap(fmt.Sprintf("replication slot %q no longer exists on the publisher", s), "")
	case state.Lost:
		return wal.Gap(fmt.Sprintf("the publisher has invalidated replication slot %q", s),
			"This usually means that it held more WAL than max_slot_wal_keep_size allows.")
	}
	confirmed, err := wal.Parse(state.Confirmed)
	if err != nil {
		return err
	}
	if confirmed > from {
		detail := fmt.Sprintf("The slot is at %s and the replica at %s. "+
			"The slot was made anew or moved by another client, or catalog.db is from a backup.", confirmed, from)
		return wal.Gap(fmt.Sprintf("replication slot %q is ahead of the replica", s), detail)
	}
	return nil
}

// Attach returns the checkpoint at which to start on a slot that somebody else has made: the slot's own position with
// backlog, and otherwise the present.
func (s Slot) Attach(ctx context.Context, conn *client.Conn, backlog bool) (source.Checkpoint, error) {
	state, err := s.Read(ctx, conn)
	if err != nil {
		return source.Checkpoint{}, err
	}
	if state == nil || !state.Usable || state.Confirmed == "" {
		report := pgerror.New(pgerror.UndefinedObject,
			"the publisher has no replication slot %q that Serac can use", s).
			WithHint("Run SELECT pg_create_logical_replication_slot(%s, 'pgoutput') in the published database, "+
				"without two-phase decoding.", quote.Text(string(s)))
		return source.Checkpoint{}, &source.Refusal{Report: report}
	}
	timeline, now, err := wal.Identify(ctx, conn)
	if err != nil {
		return source.Checkpoint{}, err
	}
	position, err := wal.Parse(state.Confirmed)
	if !backlog {
		position = max(position, now)
	}
	return source.Checkpoint{Origin: timeline.Origin(), Position: position}, err
}

// backlogQuery measures how far a position is behind the end of the WAL, and how much WAL the slot retains. Its format
// arguments are the position, the slot, and SQL for the end of the WAL.
const backlogQuery = `SELECT json_build_object('behindBytes', greatest(lsn - %s::pg_lsn, 0),
	'retainedBytes', (SELECT lsn - restart_lsn FROM pg_replication_slots WHERE slot_name = %s))
	FROM (SELECT %s) now (lsn)`

// Backlog measures the WAL after a position, and the WAL that the slot holds back.
func (s Slot) Backlog(ctx context.Context, conn *client.Conn, committed source.Position) (source.Backlog, error) {
	query := fmt.Sprintf(backlogQuery, quote.Text(string(committed)), quote.Text(string(s)), wal.FlushedLSN)
	var backlog source.Backlog
	err := conn.Query(ctx, &backlog, query)
	return backlog, err
}

// ErrNoFailover is the error for a publisher before FailoverMajor.
func ErrNoFailover(major int) *pgerror.Error {
	return pgerror.New(pgerror.ProtocolViolation,
		"the publisher runs Postgres %d, whose slots cannot fail over", major).
		WithHint("Leave out failover, or upgrade the publisher to Postgres %d or later.", FailoverMajor)
}

// SetFailover says whether the publisher's standbys keep a copy of the slot.
func (s Slot) SetFailover(ctx context.Context, conn *client.Conn, failover bool) error {
	if conn.Major < FailoverMajor {
		return ErrNoFailover(conn.Major)
	}
	// The walsender of a subscription that was just disabled may still have the slot.
	deadline := time.Now().Add(releaseTimeout)
	for {
		_, err := conn.Exec(ctx,
			fmt.Sprintf("ALTER_REPLICATION_SLOT %s (FAILOVER %t)", quote.Name(string(s)), failover))
		if refusal, ok := errors.AsType[*source.Refusal](err); ok {
			return pgerror.New(pgerror.ProtocolViolation, "could not alter replication slot %q: %v", s, refusal)
		}
		if !client.HasCode(err, pgerror.ObjectInUse) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(client.PollPeriod)
	}
}

// Drop drops the slot, unless the connection leads to another cluster than the origin's. An origin of "" is any.
func (s Slot) Drop(ctx context.Context, conn *client.Conn, origin string, notify pgerror.Notify) error {
	timeline, _, err := wal.Identify(ctx, conn)
	if err != nil {
		return err
	}
	state, err := s.Read(ctx, conn)
	if err != nil {
		return err
	}
	if origin != "" && !timeline.SameSystem(origin) {
		notify(pgerror.Warning, s.warnOtherServer(state != nil))
		return nil
	}
	if state != nil && !state.Usable {
		return s.ErrUnusable()
	}
	waiting, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	_, err = conn.Exec(waiting, "DROP_REPLICATION_SLOT "+quote.Name(string(s))+" WAIT")
	notice := "dropped replication slot %q on publisher"
	switch {
	case err == nil:
	case client.HasCode(err, pgerror.UndefinedObject):
		notice = "replication slot %q no longer exists on the publisher"
	case waiting.Err() != nil && ctx.Err() == nil:
		return pgerror.New(pgerror.ObjectInUse, "replication slot %q is in use by another connection", s)
	default:
		return err
	}
	notify(pgerror.Notice, pgerror.New(pgerror.SuccessfulCompletion, notice, s))
	return nil
}

func (s Slot) warnOtherServer(hasSlotOfName bool) *pgerror.Error {
	report := pgerror.New(pgerror.GeneralWarning,
		"replication slot %q was not dropped, since the connection now leads to another server", s).
		WithHint("If the old server still runs, drop the slot there.")
	if hasSlotOfName {
		report.Detail = "This server has a slot of that name too, which may be another subscriber's."
		report.Hint += " Drop the one here if you know that nobody needs it, since it holds back WAL."
	}
	return report
}
