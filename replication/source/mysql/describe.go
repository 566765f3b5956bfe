package mysql

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/statement"
)

// readAndLock repeats SELECT, since of several grants whose patterns match a database, the server heeds only one.
const readAndLock = "SELECT, LOCK TABLES"

// Describe implements source.Source.
func (s *Server) Describe(ctx context.Context, _ bool) (listing source.Listing, err error) {
	err = s.once(ctx, func(conn *connection) (err error) {
		listing, err = s.describe(ctx, conn)
		return err
	})
	return listing, err
}

func (s *Server) describe(ctx context.Context, conn *connection) (listing source.Listing, err error) {
	at, err := readState(ctx, conn)
	if err != nil {
		return listing, err
	}
	listing.Findings = slices.Concat(at.inspect(), at.inspectFilters(s.config.Publications))
	retention, err := at.inspectHostedRetention(ctx, conn)
	if err != nil {
		return listing, err
	}
	listing.Findings = append(listing.Findings, retention...)
	// Only the attempt tells, since a privilege may come from a role. The server looks at it before the place.
	stamp, err := s.stamp(ctx, at, at.log.Place)
	if hasCode(err, deniedCodes...) {
		listing.Findings = append(listing.Findings, at.lacks("REPLICATION SLAVE"))
	} else if err != nil && at.refusal() == nil {
		return listing, err
	}
	mayLock, _, err := conn.lockPrivileges(ctx)
	if err != nil {
		return listing, err
	}
	found, err := s.selection(at).survey(ctx, conn)
	if err != nil {
		return listing, err
	}
	for _, name := range s.config.Publications {
		exists, findings, err := s.inspectDatabase(ctx, conn, at, name)
		if listing.Findings = append(listing.Findings, findings...); err != nil {
			return listing, err
		} else if exists {
			listing.Publications = append(listing.Publications, name)
		}
	}
	listing.Findings = append(listing.Findings, s.inspectPatterns(at, found.catalog, len(listing.Publications) > 0)...)
	for _, key := range found.sorted() {
		f := newFingerprint(found.catalog[key], fmt.Sprint(at.id, at.log.Place))
		f.Described, f.Cascades = described{at.id, at.log.Place, stamp}, at.followsCascade(found.probes[key])
		for _, finding := range s.inspectTable(at, &f.definition, found.probes[key]) {
			finding.Table = f.ID
			listing.Findings = append(listing.Findings, finding)
		}
		table, err := f.describe(nil)
		if listing.Tables = append(listing.Tables, table); err != nil {
			return listing, err
		}
		if needsStillness(table) && !mayLock && !at.mariaDB && (s.config.WholeRows || !table.Whole) {
			grant := at.grant(readAndLock, quoteName(table.Schema)+".*")
			listing.Findings = append(listing.Findings, source.Finding{Object: table.Label(), Table: f.ID, Fix: grant + ";",
				Report: pgerror.New(pgerror.GeneralWarning, "table %q can only be copied at a moment when nothing changes it", table.Label()).
					WithDetail("It has no key that tells its rows apart.").WithHint("If it is never still, run %s there.", grant)})
		}
	}
	return listing, nil
}

func (c catalog) sorted() []statement.Name {
	return slices.SortedFunc(maps.Keys(c), func(a, b statement.Name) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Table, b.Table))
	})
}

const thenRefresh = "then run ALTER SUBSCRIPTION … REFRESH PUBLICATION."

func (s *Server) inspectDatabase(ctx context.Context, conn *connection, at *state, name string) (exists bool, _ []source.Finding, _ error) {
	visible, err := conn.query(ctx, "SHOW DATABASES")
	if err != nil {
		return false, nil, err
	}
	// An account learns that a table does not exist only if it could read any there.
	anyTable, err := conn.probe(ctx, statement.Name{Database: name, Table: uuid.NewString()})
	grant := at.grant("SELECT", quoteName(name)+".*")
	finding := source.Finding{Fatal: true, Object: name, Report: pgerror.New(pgerror.UndefinedObject, "database %q does not exist on the publisher", name)}
	exists = slices.ContainsFunc(visible, func(row []string) bool { return at.fold(row[0]) == at.fold(name) })
	switch alike := slices.IndexFunc(visible, func(row []string) bool { return strings.EqualFold(row[0], name) }); {
	case err != nil, exists && (!anyTable.unreadable || len(s.config.Include) > 0):
		return exists, nil, err
	case exists:
		finding = source.Finding{Object: name, Fix: grant + ";", Report: pgerror.New(pgerror.GeneralWarning, "account %q may not read all of database %q on the publisher", at.account, name).
			WithDetail("Any table that it cannot see is left out.").WithHint("Run %s there, or name the tables in include_tables.", grant)}
	case alike >= 0:
		quoted := `"` + strings.ReplaceAll(visible[alike][0], `"`, `""`) + `"`
		finding.Fix = source.Advice("Write PUBLICATION %s.", quoted)
		finding.Report.Hint = fmt.Sprintf("Perhaps you meant %s. A name with capitals needs double quotes: PUBLICATION %[1]s.", quoted)
	case anyTable.unreadable:
		finding.Refuses, finding.Fix = true, grant+";"
		finding.Report = pgerror.New(pgerror.InsufficientPrivilege, "account %q cannot read database %q on the publisher", at.account, name).WithHint("Check its name, and run %s there.", grant)
	default:
		finding.Fix, finding.Report.Hint = source.Advice("Check the name. If it is right: CREATE DATABASE %s;", quoteName(name)), "A publication is the name of a database. Check it, or create it there, and "+thenRefresh
	}
	return exists, []source.Finding{finding}, nil
}

func (s *Server) inspectPatterns(at *state, tables catalog, anyDatabase bool) (findings []source.Finding) {
	for _, pattern := range s.config.Include {
		if matches := patterns([]string{pattern}, at.foldsNames); !slices.ContainsFunc(tables.sorted(), func(name statement.Name) bool { return matches.MatchString(name.String()) }) {
			findings = append(findings, source.Finding{Object: pattern, Report: pgerror.New(pgerror.GeneralWarning, "%q in include_tables adds no table", pattern).
				WithHint("Write it as database.table, in the case that the publisher has, and check that the account may read the table.")})
		}
	}
	if anyDatabase && len(tables) == 0 {
		findings = append(findings, source.Finding{Object: s.config.Publications[0], Report: pgerror.New(pgerror.GeneralWarning, "the publication has no tables").WithHint("Add some there, and " + thenRefresh)})
	}
	return findings
}
