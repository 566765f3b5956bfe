// Package postgres is the source for Postgres publications. Nothing outside it knows of LSNs or pgoutput.
//
// This package implements the interfaces of package source, and leaves the work to those under internal. Each of them
// imports only some of those that come after it here:
//
//	stream                 START_REPLICATION with its feedback
//	chunk, snapshot        reading a table in short transactions; or in one snapshot
//	digest, lock           hashes of rows, in SQL and in Go; waiting for locks, and giving way to DDL
//	pgoutput               the stream's messages, as changes
//	layout, rows           which column each field is; values and COPY's output as packed rows
//	follow                 the streamed tables, and the recheck before each commit
//	review                 what has become of each table since it was last seen
//	setup                  what is wrong with the server or a table, and how to mend it
//	slot                   replication slots
//	fingerprint            the stored record of a table, and how two of them differ
//	catalog                the system catalogs and publications
//	wal                    LSNs, transaction ids and timelines
//	client                 connections and their errors
//	convert, quote, socket types and encodings; SQL literals; buffered reads
package postgres

import (
	"context"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/slot"
	"serac/replication/source/postgres/internal/wal"
)

// Publisher is a Postgres server with publications.
type Publisher struct {
	config source.Config
	dialer *client.Dialer
	slot   slot.Slot
}

var (
	_ source.Attacher   = (*Publisher)(nil)
	_ source.SlotKeeper = (*Publisher)(nil)
	_ source.Upgradable = (*Publisher)(nil)
	_ source.Filtering  = (*Publisher)(nil)
	_ source.Measurable = (*Publisher)(nil)
	_ source.Skippable  = (*Publisher)(nil)
)

// New checks the connection string. It does not connect.
func New(config source.Config) (*Publisher, error) {
	if len(config.Include)+len(config.Exclude) > 0 {
		return nil, pgerror.New(pgerror.FeatureNotSupported, "include_tables and exclude_tables are only for MySQL").
			WithHint("Choose the tables in the publication.")
	}
	dialer, err := client.NewDialer(config)
	if err != nil {
		return nil, err
	}
	return &Publisher{config: config, dialer: dialer, slot: slot.Slot(config.Slot)}, nil
}

// Start implements source.Source.
//
// Making a slot waits for the publisher's running transactions, which can take long. It is temporary
// during that wait, so that a cancel or a crash leaves nothing that would hold back WAL for ever.
func (p *Publisher) Start(
	ctx context.Context, notify pgerror.Notify, announce func(source.Checkpoint) error,
) (from source.Checkpoint, listing source.Listing, err error) {
	conn, err := p.dialer.Connect(ctx, client.Walsender)
	if err != nil {
		return from, listing, err
	}
	defer conn.Close(ctx)
	temporary, err := slot.CreateTemporary(ctx, conn, slot.NoExportSnapshot)
	if err != nil {
		return from, listing, err
	}
	timeline, _, err := wal.Identify(ctx, conn)
	if err != nil {
		return from, listing, err
	}
	from = source.Checkpoint{Origin: timeline.Origin(), Position: temporary.Position}
	listing, err = p.describe(ctx, conn, occasion{afterSlot: true})
	if err != nil {
		return from, listing, err
	}
	if err := announce(from); err != nil {
		return from, listing, err
	}
	if err := temporary.Persist(ctx, conn, p.slot, p.config.Failover); err != nil {
		return from, listing, err
	}
	notify(pgerror.Notice,
		pgerror.New(pgerror.SuccessfulCompletion, "created replication slot %q on publisher", p.slot))
	return from, listing, nil
}

// Attach implements source.Attacher.
func (p *Publisher) Attach(ctx context.Context, _ source.Checkpoint, backlog bool) (source.Checkpoint, error) {
	conn, err := p.dialer.Connect(ctx, client.Walsender)
	if err != nil {
		return source.Checkpoint{}, err
	}
	defer conn.Close(ctx)
	return p.slot.Attach(ctx, conn, backlog)
}

// Drop implements source.SlotKeeper.
func (p *Publisher) Drop(ctx context.Context, origin string, notify pgerror.Notify) error {
	conn, err := p.dialer.Connect(ctx, client.Walsender)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return p.slot.Drop(ctx, conn, origin, notify)
}

// SetFailover implements source.SlotKeeper.
func (p *Publisher) SetFailover(ctx context.Context) error {
	conn, err := p.dialer.Connect(ctx, client.Walsender)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return p.slot.SetFailover(ctx, conn, p.config.Failover)
}

// SlotOrigin implements source.Upgradable.
func (p *Publisher) SlotOrigin(ctx context.Context, from source.Checkpoint, tables []source.Table) (string, error) {
	known, err := fingerprint.Decode(tables)
	if err != nil {
		return "", err
	}
	conn, err := p.dialer.Connect(ctx, client.Walsender)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	return p.slot.OriginAfterUpgrade(ctx, conn, from, known)
}

// HasSlot implements source.Upgradable.
func (p *Publisher) HasSlot(ctx context.Context) (bool, error) {
	conn, err := p.dialer.Connect(ctx, client.Ordinary)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	state, err := p.slot.Read(ctx, conn)
	return state != nil, err
}

// Backlog implements source.Measurable.
func (p *Publisher) Backlog(ctx context.Context, committed source.Position) (source.Backlog, error) {
	// This is asked often, and needs no encoding.
	conn, err := p.dialer.ConnectASCII(ctx, client.Ordinary)
	if err != nil {
		return source.Backlog{}, err
	}
	defer conn.Close(ctx)
	return p.slot.Backlog(ctx, conn, committed)
}

// ParsePosition implements source.Skippable.
func (p *Publisher) ParsePosition(text string) (source.Position, error) { return wal.ParseInput(text) }
