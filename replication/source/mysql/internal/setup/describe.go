package setup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
)

const thenRefresh = "then run ALTER SUBSCRIPTION … REFRESH PUBLICATION."

// Describe lists the published tables, with the findings of every check.
func Describe(
	ctx context.Context, server *publisher.Server, conn *client.Conn, config source.Config,
) (listing source.Listing, _ error) {
	retention, err := checkHostedRetention(ctx, server, conn)
	if err != nil {
		return listing, err
	}
	listing.Findings = slices.Concat(checkServer(server), checkFilters(server, config.Publications), retention)
	// Only starting a dump tells whether the account may, since the privilege can come from a role. The server looks at
	// the privilege before the coordinates.
	created, err := dump.FileCreated(ctx, server, server.Log.End)
	if client.IsDenied(err) {
		listing.Findings = append(listing.Findings, lacksPrivilege(server, "REPLICATION SLAVE"))
	} else if err != nil && Refusal(server, nil) == nil {
		return listing, err
	}
	mayLock, err := publisher.MayLock(ctx, conn)
	if err != nil {
		return listing, err
	}
	found, err := catalog.NewSelection(server, config).Survey(ctx, conn)
	if err != nil {
		return listing, err
	}
	for _, name := range config.Publications {
		exists, findings, err := checkDatabase(ctx, server, conn, name, len(config.Include) > 0)
		if err != nil {
			return listing, err
		}
		listing.Findings = append(listing.Findings, findings...)
		if exists {
			listing.Publications = append(listing.Publications, name)
		}
	}
	names := found.Definitions.Names()
	listing.Findings = append(listing.Findings, checkPatterns(server, config.Include, names)...)
	if len(listing.Publications) > 0 && len(names) == 0 {
		report := warning("the publication has no tables").WithHint("Add some there, and " + thenRefresh)
		listing.Findings = append(listing.Findings, source.Finding{Object: config.Publications[0], Report: report})
	}
	for _, name := range names {
		f := catalog.NewFingerprint(found.Definitions[name], fmt.Sprint(server.ID, server.Log.End))
		f.Described = catalog.LogPoint{Server: server.ID, At: server.Log.End, FileCreated: created}
		f.Stamp(server, config, found.Probes[name])
		for _, finding := range CheckTable(server, config, &f.Definition, found.Probes[name]) {
			finding.Table = f.ID
			listing.Findings = append(listing.Findings, finding)
		}
		table, err := f.Describe(nil)
		if err != nil {
			return listing, err
		}
		listing.Tables = append(listing.Tables, table)
		if !LacksExactKey(table) || table.Whole && !config.WholeRows {
			continue
		}
		listing.Findings = append(listing.Findings, needsSnapshot(table))
		if !mayLock && !server.MariaDB {
			listing.Findings = append(listing.Findings, needsLock(server, table))
		}
	}
	return listing, nil
}

// checkDatabase is content with grants on single tables if include_tables names those that are wanted.
func checkDatabase(
	ctx context.Context, server *publisher.Server, conn *client.Conn, name string, namesTables bool,
) (exists bool, _ []source.Finding, _ error) {
	visible, err := conn.Query(ctx, "SHOW DATABASES")
	if err != nil {
		return false, nil, err
	}
	// This table does not exist. The server says so only to an account that may read every table of the database.
	anyTable, err := catalog.ProbeTable(ctx, conn, statement.Name{Database: name, Table: uuid.NewString()})
	if err != nil {
		return false, nil, err
	}
	exists = slices.ContainsFunc(visible, func(row []string) bool { return server.Fold(row[0]) == server.Fold(name) })
	inOtherCase := slices.IndexFunc(visible, func(row []string) bool { return strings.EqualFold(row[0], name) })
	grant := server.Grant("SELECT", client.QuoteName(name)+".*")
	missing := pgerror.New(pgerror.UndefinedObject, "database %q does not exist on the publisher", name)
	finding := source.Finding{Fatal: true, Object: name, Report: missing}
	switch {
	case exists && (!anyTable.Unreadable || namesTables):
		return true, nil, nil
	case exists:
		report := warning("account %q may not read all of database %q on the publisher", server.Account, name).
			WithDetail("Any table that it cannot see is left out.").
			WithHint("Run %s there, or name the tables in include_tables.", grant)
		finding = source.Finding{Object: name, Fix: grant + ";", Report: report}
	case inOtherCase >= 0:
		quoted := `"` + strings.ReplaceAll(visible[inOtherCase][0], `"`, `""`) + `"`
		finding.Fix = source.Advice("Write PUBLICATION %s.", quoted)
		missing.Hint = fmt.Sprintf("Perhaps you meant %s. A name with capitals needs double quotes: PUBLICATION %[1]s.",
			quoted)
	case anyTable.Unreadable:
		const message = "account %q cannot read database %q on the publisher"
		report := pgerror.New(pgerror.InsufficientPrivilege, message, server.Account, name).
			WithHint("Check its name, and run %s there.", grant)
		finding = refusing(name, grant+";", report)
	default:
		finding.Fix = source.Advice("Check the name. If it is right: CREATE DATABASE %s;", client.QuoteName(name))
		missing.Hint = "A publication is the name of a database. Check it, or create it there, and " + thenRefresh
	}
	return exists, []source.Finding{finding}, nil
}

// checkPatterns warns of each pattern in include_tables that matches none of the tables.
func checkPatterns(server *publisher.Server, include []string, tables []statement.Name) (findings []source.Finding) {
	for _, pattern := range include {
		matcher := catalog.Patterns([]string{pattern}, server.FoldsNames)
		if slices.ContainsFunc(tables, func(name statement.Name) bool { return matcher.MatchString(name.String()) }) {
			continue
		}
		report := warning("%q in include_tables adds no table", pattern).
			WithHint("Write it as database.table, in the case that the publisher has, " +
				"and check that the account may read the table.")
		findings = append(findings, source.Finding{Object: pattern, Report: report})
	}
	return findings
}
