package postgres

import (
	"context"
	"slices"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/review"
	"serac/replication/source/postgres/internal/setup"
	"serac/replication/source/postgres/internal/wal"
)

// Describe implements source.Source. It needs no walsender, so that it can tell why there is none.
func (p *Publisher) Describe(ctx context.Context, forStart bool) (source.Listing, error) {
	conn, err := p.dialer.Connect(ctx, client.Ordinary)
	if err != nil {
		return source.Listing{}, err
	}
	defer conn.Close(ctx)
	return p.describe(ctx, conn, occasion{forStart: forStart})
}

// occasion says whether a slot is about to be made, or has just been.
type occasion struct{ forStart, afterSlot bool }

func (p *Publisher) describe(
	ctx context.Context, conn *client.Conn, on occasion,
) (listing source.Listing, err error) {
	reader := catalog.Reader{Conn: conn, Publications: p.config.Publications}
	listing.Publications, err = reader.ExistingPublications(ctx)
	if err != nil {
		return listing, err
	}
	server, err := setup.ReadServer(ctx, conn, p.config)
	if err != nil {
		return listing, err
	}
	now, err := reader.Published(ctx)
	if err != nil {
		return listing, err
	}
	unknown, err := reader.UnknownOptions(ctx)
	if err != nil {
		return listing, err
	}
	mismatches, err := reader.MembershipMismatches(ctx, now.Relations)
	if err != nil {
		return listing, err
	}
	since, err := wal.Written(ctx, conn)
	if err != nil {
		return listing, err
	}
	listing.Parents, err = review.ReadParents(ctx, conn, now)
	if err != nil {
		return listing, err
	}
	listing.Findings = slices.Concat(server.Findings(on.forStart), unknown, mismatches,
		setup.PublicationFindings(p.config.Publications, listing.Publications, now.Relations))
	err = p.listTables(&listing, now, server, since, on.afterSlot)
	return listing, err
}

// listTables adds the published tables to a listing, with the findings about them.
func (p *Publisher) listTables(
	listing *source.Listing, now catalog.Catalog, server setup.Server, since source.Position, afterSlot bool,
) error {
	inBinary := p.config.Binary
	for _, r := range now.Relations {
		if !r.IsPublished() {
			continue
		}
		check := setup.Table{
			Relation:       r,
			Fingerprint:    fingerprint.New(r, now.Types),
			Config:         p.config,
			Server:         server.Server,
			SoleSubscriber: server.OtherSubscribers == 0,
		}
		check.Fingerprint.PrecedesSlot = afterSlot
		table, err := check.Fingerprint.Describe(nil)
		if err != nil {
			return err
		}
		table.Since = since
		listing.Tables = append(listing.Tables, table)

		findings := check.Findings()
		// One such column makes the whole stream text, so only the first is reported.
		if finding, found := check.TextOnlyFinding(); found && inBinary {
			inBinary = false
			findings = append(findings, finding)
		}
		for _, finding := range findings {
			finding.Table = table.ID
			listing.Findings = append(listing.Findings, finding)
		}
	}
	return nil
}
