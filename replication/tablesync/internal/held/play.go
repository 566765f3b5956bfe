package held

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"

	"serac/iceberg/warehouse"
	"serac/replication/internal/receiver"
	"serac/replication/source"
)

// Playback says which changes Play gives, and to whom.
type Playback struct {
	// Table has the columns that the changes are wanted in. They name their rows by its identity, or else follow a
	// Rekey, and another Rekey restores that identity at the end.
	Table source.Table
	// From and Until bound the transactions: From is included, and Until is not.
	From, Until source.Position
	// Exact is the position from which no change may be missing or altered. Before it, Play does what it can.
	Exact source.Position
	// Take may keep the change.
	Take func(receiver.Transaction, source.Change) error
}

// Play gives committed changes in their order. It fails with source.Stale if it cannot give one that must be exact.
func (l *Log) Play(ctx context.Context, p Playback) error { return l.play(ctx, l.objects(), p) }

// Earliest returns the position of the first committed change, or a limit if there is none before that.
func (l *Log) Earliest(ctx context.Context, table source.Table, limit source.Position) (source.Position, error) {
	earliest := limit
	errFound := errors.New("found")
	take := func(in receiver.Transaction, _ source.Change) error {
		earliest = in.At
		return errFound
	}
	err := l.Play(ctx, Playback{Table: table, Until: limit, Exact: limit, Take: take})
	if errors.Is(err, errFound) {
		return earliest, nil
	}
	return earliest, err
}

// PlayBatch is Play for the session, and includes the batch, which must have been sealed.
func (l *Log) PlayBatch(ctx context.Context, p Playback) error {
	return l.play(ctx, slices.Concat(l.objects(), l.written), p)
}

func (l *Log) play(ctx context.Context, objects []Object, p Playback) error {
	to := &player{Playback: p, told: p.Table.Identity}
	// An object has only transactions that the batch before its own did not include.
	var batch, previousBatch source.Position
	for _, object := range objects {
		if object.Until != batch {
			previousBatch = batch
			batch = object.Until
		}
		if object.Until <= p.From || previousBatch >= p.Until {
			continue
		}
		written, records, err := l.read(ctx, object)
		switch {
		case warehouse.IsLost(err) && object.Until <= p.Exact:
			slog.Warn("passing over held changes that are lost", "table", p.Table.Label(), "error", err)
			continue
		case warehouse.IsLost(err):
			return to.errStale("Changes that were held for it are lost.")
		case err != nil:
			return err
		}
		if err := to.playObject(written, records); err != nil {
			return err
		}
	}
	return to.tell(p.Table.Identity)
}

func (l *Log) read(ctx context.Context, object Object) (shape, []byte, error) {
	content, err := l.warehouse.Read(ctx, l.folder+object.Name)
	if err != nil {
		return shape{}, nil, err
	}
	written, records, err := decode(content)
	if err != nil {
		return shape{}, nil, warehouse.Damaged(l.folder+object.Name, err)
	}
	return written, records, nil
}

// player is one call of Play.
type player struct {
	Playback
	in receiver.Transaction
	// told is the identity that Take knows.
	told source.Identity
}

func (p *player) playObject(written shape, records []byte) error {
	columns := newConverter(written, p.Table)
	return eachRecord(records, func(record receiver.Record) error {
		switch {
		case record.IsBegin():
			p.in = record.Transaction()
			return nil
		case record.Operation == source.Rekey:
			var identity source.Identity
			err := json.Unmarshal(record.New, &identity)
			columns.setIdentity(identity)
			return err
		case p.in.At < p.From || p.in.At >= p.Until:
			return nil
		case record.Operation > source.Delete:
			return p.Take(p.in, record.Change)
		default:
			return p.playRow(columns, record.Change)
		}
	})
}

func (p *player) playRow(columns *converter, change source.Change) error {
	change, err := columns.convert(change)
	switch {
	case err != nil && p.in.At >= p.Exact:
		return p.errStale("Its columns changed while changes were held for it.")
	case errors.Is(err, errNoKey):
		return nil
	}
	if change.Operation != source.Insert {
		if err := p.tell(columns.identity); err != nil {
			return err
		}
	}
	return p.Take(p.in, change)
}

// tell sends a Rekey, unless Take knows an identity by the same columns.
func (p *player) tell(identity source.Identity) error {
	if identity.Whole == p.told.Whole && slices.Equal(identity.Key, p.told.Key) {
		return nil
	}
	p.told = identity
	encoded, err := json.Marshal(identity)
	if err != nil {
		return err
	}
	return p.Take(p.in, source.Change{Operation: source.Rekey, New: encoded})
}

func (p *player) errStale(reason string) error {
	return &source.Stale{Tables: []string{p.Table.ID}, Reason: reason}
}
