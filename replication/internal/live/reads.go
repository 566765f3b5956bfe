// Package live lets queries see a subscription's replicas with all that has been received, before that is committed.
//
// The session makes a snapshot between two steps of its own work. It has the source recheck the stream, as before a
// commit, and plays the part of the log that it has not applied into forks of the replicas. The forks last until the
// session applies or commits, so the next snapshot only adds to them.
package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	"serac/iceberg/warehouse"
	"serac/replication/internal/receiver"
	"serac/replication/internal/replica"
	"serac/replication/source"
)

const (
	// A snapshot serves later reads for leastAge, or for recheckShare times as long as its recheck took.
	leastAge     = 200 * time.Millisecond
	recheckShare = 4
	// A session counts as being read for readPeriod after a live read.
	readPeriod = time.Minute
)

// Reads serves the live reads of one session, whose goroutine calls the methods.
type Reads struct {
	Link     source.Link
	Receiver *receiver.Receiver
	Tables   replica.Tables
	// Local takes the forks' files.
	Local *warehouse.Warehouse
	// Report hears of a failure that does not end the session.
	Report func(error)

	// overlay is nil until somebody asks, and after a failure.
	overlay *overlay
	askedAt time.Time
	// Until renewAt, all get the same answer.
	renewAt time.Time
}

// NoteRequest must come before Serve.
func (r *Reads) NoteRequest() { r.askedAt = time.Now() }

// IsBeingRead reports whether there has been a request of late.
func (r *Reads) IsBeingRead() bool { return time.Since(r.askedAt) < readPeriod }

// Serve answers a request. It takes how far the session has applied the log, and the position that it has committed.
// It fails only where a commit would.
func (r *Reads) Serve(ctx context.Context, request Request, applied int64, committed source.Position) error {
	if !time.Now().Before(r.renewAt) {
		if err := r.renew(ctx, applied, committed); err != nil {
			return err
		}
	}
	var snapshot *Snapshot
	if r.overlay != nil {
		snapshot = r.overlay.snapshot
	}
	select {
	case request.answer <- snapshot.Hold():
	case <-request.abandoned:
		snapshot.Release()
	}
	return nil
}

// renew leaves no snapshot after a failure of its own.
func (r *Reads) renew(ctx context.Context, applied int64, committed source.Position) error {
	received, err := r.Receiver.Received()
	if err != nil || r.overlay != nil && r.overlay.played == received {
		return err
	}
	began := time.Now()
	if received.Position > committed {
		if err := r.Tables.Recheck(ctx, r.Link, received.Position); err != nil {
			return err
		}
	}
	renewAt := began.Add(max(leastAge, recheckShare*time.Since(began)))
	if r.overlay == nil {
		if r.overlay, err = newOverlay(r.Tables, r.Receiver, applied, r.Local); err != nil {
			return err
		}
	}
	switch err := r.overlay.advance(ctx, received); {
	case source.NeedsReview(err) || ctx.Err() != nil:
		return errors.Join(err, ctx.Err())
	case err != nil:
		r.DropForks(ctx)
		r.Report(fmt.Errorf("a live read failed: %w", err))
		renewAt = time.Now().Add(time.Second)
	}
	r.renewAt = renewAt
	return nil
}

// DropForks must come before any change to the replicas or to the log.
func (r *Reads) DropForks(ctx context.Context) {
	if r.overlay != nil {
		r.overlay.close(ctx)
	}
	r.overlay = nil
	r.renewAt = time.Time{}
}
