package mysql

import (
	"strings"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// inspectTable finds all that keeps a table from being replicated exactly.
func (s *Server) inspectTable(at *state, d *definition, p probed) (findings []source.Finding) {
	label, alter := d.Name.String(), "ALTER TABLE "+quoteTable(d.Name)
	refuse := func(report *pgerror.Error, fix string) {
		findings = append(findings, source.Finding{Fatal: true, Refuses: true, Object: label, Fix: fix, Report: report})
	}
	unsupported := func(format string, args ...any) *pgerror.Error {
		return pgerror.New(pgerror.FeatureNotSupported, format, args...)
	}
	const leaveOut = "leave the table out with exclude_tables."
	// No change to a table is safe to paste: each takes something from the application, or blocks its writes for long.
	excludeOr := func(other string) string {
		return source.Advice("Subscribe WITH (exclude_tables = '%s'). Or %s", strings.ReplaceAll(label, "'", "''"), other)
	}
	if p.unreadable {
		grant := at.grant("SELECT", quoteTable(d.Name))
		refuse(pgerror.New(pgerror.InsufficientPrivilege, "account %q cannot read all of table %q on the publisher", at.account, label).WithHint("Run %s there, or %s", grant, leaveOut), grant+";")
	}
	if d.Name.Database == "mysql" {
		refuse(unsupported("cannot replicate table %q, which is the server's own", label).WithDetail("The log lacks the rows that statements such as GRANT change.").
			WithHint("Subscribe to other databases."), "-- Subscribe to other databases.")
	}
	switch d.Engine {
	case "InnoDB":
	case "SYSTEM VERSIONED":
		refuse(unsupported("cannot replicate table %q, which is system-versioned", label).WithDetail("The log has its old versions among its rows.").
			WithHint("Leave the table out with exclude_tables."), excludeOr("have a trigger copy its current rows into a plain table."))
	default:
		refuse(unsupported("cannot replicate table %q, whose storage engine is %s", label, d.Engine).WithDetail("Only InnoDB has a consistent snapshot to copy.").
			WithHint("Convert it to InnoDB if the application can use that, or "+leaveOut),
			excludeOr("convert it, if the application needs nothing of its engine. Writes wait until that is done: "+alter+" ENGINE = InnoDB;"))
	}
	for _, key := range p.cascades {
		if at.logsCascades() {
			break
		}
		report := unsupported("cannot replicate table %q, whose foreign key %q cascades", label, key).
			WithDetail("The binary log lacks the rows that ON DELETE or ON UPDATE changes with CASCADE or SET NULL.").
			WithHint("Run MySQL 9.6 or later with innodb_native_foreign_keys off, or " + leaveOut +
				" A key with RESTRICT will do too, once the application changes the dependent rows itself.")
		refuse(report, excludeOr("run MySQL 9.6 or later with innodb_native_foreign_keys off. Keep the foreign key: the application relies on it."))
	}
	for _, c := range d.Columns {
		switch {
		case !c.Type.IsKnown():
			refuse(unsupported("cannot replicate column %q of table %q, whose type is %s", c.Name, label, c.Type.Full).WithHint("Give it another type, or "+leaveOut),
				excludeOr("give the column another type that holds all its values, and keep the rest of its definition."))
		case c.Generated == "":
		case !s.config.Generated:
			refuse(unsupported("cannot replicate generated column %q of table %q", c.Name, label).WithHint("Set allow_generated_columns, or "+leaveOut), "-- Subscribe WITH (allow_generated_columns).")
		case c.Virtual:
			findings = append(findings, source.Finding{Object: label, Report: pgerror.New(pgerror.SuccessfulCompletion, "generated column %q of table %q is left out, since it is virtual", c.Name, label)})
		}
	}
	if d.Key == nil && !s.config.WholeRows && !p.unreadable {
		refuse(unsupported("cannot replicate updates and deletes of table %q, which has no key", label).WithHint("Give it a primary key, set full_row_identity, or "+leaveOut),
			source.Advice("Subscribe WITH (full_row_identity). Or choose a key, for which the table is rebuilt: %s ADD PRIMARY KEY (…);", alter))
	}
	return findings
}
