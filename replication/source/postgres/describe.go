package postgres

import (
	"context"
	"slices"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/convert"
)

const publicationsQuery = "SELECT json_agg(pubname) FROM pg_publication"

// Describe implements source.Source. It needs no walsender, so that it can tell why there is none.
func (p *Publisher) Describe(ctx context.Context, forStart bool) (listing source.Listing, err error) {
	err = p.once(ctx, ordinary, func(conn *connection) (err error) {
		listing, err = p.describe(ctx, conn, forStart)
		return err
	})
	return listing, err
}

// existing returns those of the publications that are among some names.
func (p *Publisher) existing(names []string) []string {
	return slices.DeleteFunc(slices.Clone(p.config.Publications), func(name string) bool { return !slices.Contains(names, name) })
}

func (p *Publisher) describe(ctx context.Context, conn *connection, forStart bool) (listing source.Listing, err error) {
	var publications []string
	if err := conn.query(ctx, &publications, publicationsQuery); err != nil {
		return listing, err
	}
	server, err := p.readServer(ctx, conn)
	if err != nil {
		return listing, err
	}
	read, err := p.readRelations(ctx, conn, p.candidates(conn))
	if err != nil {
		return listing, err
	}
	unknown, err := p.findUnknownOptions(ctx, conn)
	if err != nil {
		return listing, err
	}
	disputes, err := p.findDisputes(ctx, conn, read.relations)
	if err != nil {
		return listing, err
	}
	since, err := conn.position(ctx, writtenLSN)
	if err != nil {
		return listing, err
	}
	if listing.Parents, err = readParents(ctx, conn, read); err != nil {
		return listing, err
	}
	suggestions := suggestRoots(read.relations)
	relations := slices.DeleteFunc(read.relations, func(r relation) bool { return len(r.Places) == 0 })
	listing.Publications = p.existing(publications)
	listing.Findings = slices.Concat(p.inspectServer(server, forStart), unknown, disputes,
		p.inspectPublications(listing.Publications, len(relations)), suggestions)
	inBinary := p.config.Binary
	for _, r := range relations {
		f := newFingerprint(r, read.types)
		check := inspection{relation: r, config: p.config, server: conn.server, fingerprint: f, alone: server.OtherSubscribers == 0}
		findings := check.run()
		if i := slices.IndexFunc(f.Columns, column.needsText); i >= 0 && inBinary {
			inBinary = false
			findings = append(findings, source.Finding{Object: f.label(), Report: pgerror.New(pgerror.SuccessfulCompletion,
				"changes will travel as text, since Serac cannot read column %q of table %q in binary", f.Columns[i].Name, f.label())})
		}
		for _, finding := range findings {
			finding.Table = f.id()
			listing.Findings = append(listing.Findings, finding)
		}
		table, err := f.describe(nil)
		if err != nil {
			return listing, err
		}
		table.Since = since
		listing.Tables = append(listing.Tables, table)
	}
	return listing, nil
}

func (c column) needsText() bool { return convert.New(c.Resolved, nil).Binary == nil }

// needsText counts the columns that were dropped too, since the publisher may have no binary form of their types.
func (t *followed) needsText() bool {
	return slices.ContainsFunc(slices.Concat(t.before.Columns, t.now.Columns), column.needsText)
}
