package setup

import (
	"strings"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
)

// CheckTable finds all that keeps a table from being replicated exactly.
func CheckTable(
	server *publisher.Server, config source.Config, d *catalog.Definition, p catalog.Probe,
) (findings []source.Finding) {
	const leaveOut = "leave the table out with exclude_tables."
	label := d.Name.String()
	alter := "ALTER TABLE " + catalog.QuoteTable(d.Name)
	refuse := func(report *pgerror.Error, fix string) {
		findings = append(findings, refusing(label, fix, report))
	}
	// No change to a table is safe to paste: each takes something from the application, or blocks its writes for long.
	excludeOr := func(other string) string {
		return source.Advice("Subscribe WITH (exclude_tables = '%s'). Or %s",
			strings.ReplaceAll(label, "'", "''"), other)
	}
	if p.Unreadable {
		const message = "account %q cannot read all of table %q on the publisher"
		grant := server.Grant("SELECT", catalog.QuoteTable(d.Name))
		report := pgerror.New(pgerror.InsufficientPrivilege, message, server.Account, label).
			WithHint("Run %s there, or %s", grant, leaveOut)
		refuse(report, grant+";")
	}
	if d.Name.Database == "mysql" {
		report := unsupported("cannot replicate table %q, which is the server's own", label).
			WithDetail("The log lacks the rows that statements such as GRANT change.").
			WithHint("Subscribe to other databases.")
		refuse(report, "-- Subscribe to other databases.")
	}
	switch d.Engine {
	case "InnoDB":
	case "SYSTEM VERSIONED":
		report := unsupported("cannot replicate table %q, which is system-versioned", label).
			WithDetail("The log has its old versions among its rows.").
			WithHint("Leave the table out with exclude_tables.")
		refuse(report, excludeOr("have a trigger copy its current rows into a plain table."))
	default:
		report := unsupported("cannot replicate table %q, whose storage engine is %s", label, d.Engine).
			WithDetail("Only InnoDB has a consistent snapshot to copy.").
			WithHint("Convert it to InnoDB if the application can use that, or " + leaveOut)
		refuse(report, excludeOr("convert it, if the application needs nothing of its engine. "+
			"Writes wait until that is done: "+alter+" ENGINE = InnoDB;"))
	}
	if !server.LogsCascades() {
		for _, key := range p.Cascades {
			report := unsupported("cannot replicate table %q, whose foreign key %q cascades", label, key).
				WithDetail("The binary log lacks the rows that ON DELETE or ON UPDATE changes " +
					"with CASCADE or SET NULL.").
				WithHint("Run MySQL 9.6 or later with innodb_native_foreign_keys off, or " + leaveOut +
					" A key with RESTRICT will do too, once the application changes the dependent rows itself.")
			refuse(report, excludeOr("run MySQL 9.6 or later with innodb_native_foreign_keys off. "+
				"Keep the foreign key: the application relies on it."))
		}
	}
	for _, c := range d.Columns {
		switch {
		case !c.Type.IsKnown():
			report := unsupported("cannot replicate column %q of table %q, whose type is %s",
				c.Name, label, c.Type.Full).
				WithHint("Give it another type, or " + leaveOut)
			refuse(report, excludeOr("give the column another type that holds all its values, "+
				"and keep the rest of its definition."))
		case c.Generated == "":
		case !config.Generated:
			report := unsupported("cannot replicate generated column %q of table %q", c.Name, label).
				WithHint("Set allow_generated_columns, or " + leaveOut)
			refuse(report, "-- Subscribe WITH (allow_generated_columns).")
		case c.Virtual:
			const message = "generated column %q of table %q is left out, since it is virtual"
			report := pgerror.New(pgerror.SuccessfulCompletion, message, c.Name, label)
			findings = append(findings, source.Finding{Object: label, Report: report})
		}
	}
	if d.Key == nil && !config.WholeRows && !p.Unreadable {
		report := unsupported("cannot replicate updates and deletes of table %q, which has no key", label).
			WithDetail("Without one, it is also copied under one snapshot, and a fault starts that copy anew.").
			WithHint("Give it a primary key, set full_row_identity, or " + leaveOut)
		refuse(report, source.Advice("Subscribe WITH (full_row_identity). "+
			"Or choose a key, for which the table is rebuilt: %s ADD PRIMARY KEY (…);", alter))
	}
	return findings
}

func unsupported(format string, args ...any) *pgerror.Error {
	return pgerror.New(pgerror.FeatureNotSupported, format, args...)
}

// LacksExactKey reports whether a table has no key that tells its rows apart. On MySQL, such a table can only be copied
// under a lock, or at a moment when nothing changes it.
func LacksExactKey(t source.Table) bool { return t.Whole || t.Loose }

// GrantLock returns the statement that lets the account lock a database's tables. It repeats SELECT, since of several
// grants whose patterns match a database, the server heeds only one.
func GrantLock(server *publisher.Server, database string) string {
	return server.Grant("SELECT, LOCK TABLES", client.QuoteName(database)+".*")
}

func needsSnapshot(table source.Table) source.Finding {
	const message = "table %q is copied under one snapshot, since it has no key that tells its rows apart"
	report := pgerror.New(pgerror.SuccessfulCompletion, message, table.Label()).
		WithDetail("Its copy starts again from nothing after a fault, and when a statement needs the table's lock.").
		WithHint("If it is large, give it a primary key of numbers, bytes or Unicode text.")
	return source.Finding{Object: table.Label(), Table: table.ID, Report: report}
}

func needsLock(server *publisher.Server, table source.Table) source.Finding {
	grant := GrantLock(server, table.Schema)
	report := warning("table %q can only be copied at a moment when nothing changes it", table.Label()).
		WithDetail("It has no key that tells its rows apart.").
		WithHint("If it is never still, run %s there.", grant)
	return source.Finding{Object: table.Label(), Table: table.ID, Fix: grant + ";", Report: report}
}
