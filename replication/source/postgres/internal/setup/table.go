package setup

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/quote"
)

// Table is a published table, with all that its findings depend on.
type Table struct {
	catalog.Relation
	Fingerprint *fingerprint.Table
	Config      source.Config
	Server      client.Server
	// SoleSubscriber is set if the database is known to have no other subscriber, whom a fix could harm.
	SoleSubscriber bool
}

// Findings finds all that keeps the table from being replicated exactly, or from being written on the publisher.
func (t *Table) Findings() []source.Finding {
	findings := slices.Concat(t.checkRoutes(), t.checkColumns(), t.withSnapshotNote(t.checkKey()),
		t.checkPrivileges())
	if t.Name == "serac_leases" {
		report := pgerror.New(pgerror.GeneralWarning, "table %q belongs to a catalog of Serac's", t.Label()).
			WithDetail("If that is this server's catalog, each batch causes the next. " +
				"The table serac_roles holds password verifiers.").
			WithHint("Give the catalog a database of its own, or keep its tables out of the publications.")
		findings = append(findings, t.warning(report, ""))
	}
	return findings
}

// TextOnlyFinding tells of the first column that Serac cannot read in binary, if there is one.
func (t *Table) TextOnlyFinding() (_ source.Finding, found bool) {
	i := slices.IndexFunc(t.Fingerprint.Columns, fingerprint.Column.NeedsText)
	if i < 0 {
		return source.Finding{}, false
	}
	report := pgerror.New(pgerror.SuccessfulCompletion,
		"changes will travel as text, since Serac cannot read column %q of table %q in binary",
		t.Fingerprint.Columns[i].Name, t.Label())
	return t.warning(report, ""), true
}

func (t *Table) warning(report *pgerror.Error, fix string) source.Finding {
	return source.Finding{Object: t.Label(), Fix: fix, Report: report}
}

func (t *Table) refusal(report *pgerror.Error, fix string) source.Finding {
	return source.Finding{Object: t.Label(), Fix: fix, Report: report, Fatal: true, Refuses: true}
}

func (t *Table) quoted() string { return quote.Name(t.Schema, t.Name) }

func (t *Table) firstPublication() string {
	if !t.IsPublished() {
		return ""
	}
	return t.Routes[0].Publication
}

func (t *Table) checkRoutes() (findings []source.Finding) {
	if slices.ContainsFunc(slices.Collect(maps.Values(t.Partitions)),
		func(p catalog.Partition) bool { return p.Unlogged }) {
		report := pgerror.New(pgerror.FeatureNotSupported,
			"cannot replicate table %q through its root, since a partition is unlogged or foreign", t.Label()).
			WithHint("Subscribe to a publication without publish_via_partition_root, " +
				"so that each other partition gets its own table.")
		findings = append(findings, t.refusal(report, source.Advice("%s", report.Hint)))
	}
	for _, route := range t.Routes {
		if slices.Equal(t.AttributesOn(route), t.PublishedAttributes()) {
			continue
		}
		report := pgerror.New(pgerror.FeatureNotSupported,
			"cannot use different column lists for table %q in different publications", t.Label()).
			WithHint("Subscribe to only one of %q and %q, or to a new publication that has the tables of both.",
				t.firstPublication(), route.Publication)
		findings = append(findings, t.refusal(report, source.Advice("%s", report.Hint)))
	}
	return findings
}

func (t *Table) checkColumns() (findings []source.Finding) {
	if len(t.Fingerprint.Columns) == 0 {
		report := pgerror.New(pgerror.FeatureNotSupported,
			"cannot replicate table %q, which has no columns", t.Label()).
			WithHint("Add a column, or take it out of the publication.")
		// This is no reason to refuse the other tables.
		finding := t.warning(report, source.Advice("%s", report.Hint))
		finding.Fatal = true
		finding.LeavesOut = true
		findings = append(findings, finding)
	}
	fix := "-- Subscribe WITH (allow_generated_columns)."
	if t.Server.Major >= catalog.ColumnListsMajor {
		plain := slices.DeleteFunc(t.PublishedAttributes(), func(a catalog.Attribute) bool { return a.Generated != "" })
		fix = cmp.Or(t.republish(plain), fix)
	}
	for _, a := range t.Attributes {
		sent := t.Fingerprint.Index(a.Number) >= 0
		switch {
		case a.Generated == "" || !sent && t.Routes.HasColumnList():
		case !t.Config.Generated:
			report := pgerror.New(pgerror.FeatureNotSupported,
				"cannot replicate generated column %q of table %q", a.Name, t.Label()).
				WithHint("Set allow_generated_columns, or leave it out with a column list in the publication.")
			findings = append(findings, t.refusal(report, fix))
		case !sent:
			report := pgerror.New(pgerror.SuccessfulCompletion,
				"generated column %q of table %q is left out, since the publisher does not send it", a.Name, t.Label())
			findings = append(findings, t.warning(report, ""))
		}
	}
	return findings
}

// republish is the fix that publishes only some columns of the table, or "". It changes a publication in place only if
// no other subscriber needs that as it is, and if the publisher would go on taking updates of the table.
func (t *Table) republish(columns []catalog.Attribute) string {
	table := "TABLE ONLY " + t.quoted() + " (" + quoteAttributes(columns) + ")"
	lacksKey := slices.ContainsFunc(t.Key, func(number int) bool {
		return !slices.ContainsFunc(columns, func(a catalog.Attribute) bool { return a.Number == number })
	})
	switch {
	case len(columns) == 0 || t.FullIdentity || t.Partitioned || lacksKey:
		return ""
	case !t.SoleSubscriber || len(t.Routes) != 1 || t.Routes[0].Entry == 0 || t.Routes.HasRowFilter():
		return source.Advice("Give Serac a publication of its own: CREATE PUBLICATION … FOR %s, …;", table)
	}
	return withLockTimeout(fmt.Sprintf("ALTER PUBLICATION %s DROP TABLE ONLY %s; ALTER PUBLICATION %[1]s ADD %[3]s",
		quote.Name(t.firstPublication()), t.quoted(), table))
}

func quoteAttributes(columns []catalog.Attribute) string {
	var names []string
	for _, a := range columns {
		names = append(names, a.Name)
	}
	return quote.Names(names)
}

// checkPrivileges finds what keeps the role from copying all rows and columns.
func (t *Table) checkPrivileges() (findings []source.Finding) {
	role := quote.Name(t.Server.Role)
	refuse := func(detail string, way remedy) {
		report := pgerror.New(pgerror.InsufficientPrivilege,
			"role %q cannot read all of table %q on the publisher", t.Server.Role, t.Label()).
			WithDetail("%s", detail).
			WithHint("%s", way.hint)
		findings = append(findings, t.refusal(report, way.fix))
	}
	if !t.SchemaUsable {
		grant := fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s", quote.Name(t.Schema), role)
		refuse("It has no USAGE privilege on the schema.", runOnPublisher(grant))
	}
	needed := slices.DeleteFunc(slices.Clone(t.Attributes), func(a catalog.Attribute) bool {
		return t.Fingerprint.Index(a.Number) < 0 && !t.Routes.FilterOn(a.Number)
	})
	if unreadable := slices.IndexFunc(needed, func(a catalog.Attribute) bool { return !a.Readable }); unreadable >= 0 {
		privilege := "SELECT"
		if len(needed) < len(t.Attributes) {
			privilege += " (" + quoteAttributes(needed) + ")"
		}
		grant := fmt.Sprintf("GRANT %s ON %s TO %s", privilege, t.quoted(), role)
		refuse(fmt.Sprintf("It has no SELECT privilege on column %q.", needed[unreadable].Name), runOnPublisher(grant))
	}
	if t.RowSecurity {
		way := runOnPublisher("ALTER ROLE " + role + " BYPASSRLS")
		if t.Writable {
			way = advise("Give Serac a role of its own, with BYPASSRLS. " +
				"This one may write the table, so an application may rely on its policies.")
		}
		refuse("Row security would hide rows from the copy.", way)
	}
	return findings
}
