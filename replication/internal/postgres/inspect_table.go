package postgres

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"serac/internal/pgerror"
	"serac/replication/internal/source"
)

// inspection collects the findings about one table.
type inspection struct {
	relation
	config      source.Config
	server      server
	fingerprint *fingerprint
	findings    []source.Finding
}

// inspectTable finds all that keeps a table from being replicated exactly, or from being written on the publisher.
func (p *Publisher) inspectTable(r relation, f *fingerprint, at server) []source.Finding {
	i := &inspection{relation: r, config: p.config, server: at, fingerprint: f}
	i.inspectShape()
	i.inspectColumns()
	i.inspectKey()
	i.inspectReader(at.Role)
	if r.Name == "serac_leases" {
		i.warn(pgerror.New(pgerror.GeneralWarning, "table %q belongs to a catalog of Serac's", i.label()).
			WithDetail("If that is this server's catalog, each batch causes the next. The table serac_roles holds password verifiers.").
			WithHint("Give the catalog a database of its own, or keep its tables out of the publications."), "")
	}
	return i.findings
}

func (i *inspection) label() string { return i.fingerprint.label() }

func (i *inspection) quoted() string { return quoteName(i.Schema, i.Name) }

func (i *inspection) warn(report *pgerror.Error, fix string) {
	i.findings = append(i.findings, source.Finding{Object: i.label(), Fix: fix, Report: report})
}

func (i *inspection) refuse(report *pgerror.Error, fix string) {
	i.warn(report, fix)
	last := &i.findings[len(i.findings)-1]
	last.Fatal, last.Refuses = true, true
}

// leaveOut is for a table that cannot be replicated, but is no reason to refuse the others.
func (i *inspection) leaveOut(report *pgerror.Error, fix string) {
	finding := source.Finding{Object: i.label(), Fix: fix, Report: report, Fatal: true, LeavesOut: true}
	i.findings = append(i.findings, finding)
}

// republish is the SQL that publishes only some columns of the table, or all if there are none. Other subscribers of
// the publication must miss no change meanwhile. Where that cannot be done in place, it makes a new publication.
func (i *inspection) republish(columns []attribute) string {
	table := "TABLE ONLY " + i.quoted()
	if len(columns) > 0 {
		table += " (" + quoteAttributes(columns) + ")"
	}
	if len(i.Places) != 1 || i.Places[0].Entry == 0 || i.Places[0].Filter != "" {
		return "CREATE PUBLICATION … FOR " + table + ", …;"
	}
	alter := "ALTER PUBLICATION " + quoteName(i.publication())
	return fmt.Sprintf("BEGIN; %s DROP TABLE ONLY %s; %[1]s ADD %[3]s; COMMIT; -- this also holds for its other subscribers", alter, i.quoted(), table)
}

func quoteAttributes(columns []attribute) string {
	var names []string
	for _, a := range columns {
		names = append(names, quoteName(a.Name))
	}
	return strings.Join(names, ", ")
}

func (i *inspection) publication() string {
	if len(i.Places) == 0 {
		return ""
	}
	return i.Places[0].Publication
}

func (i *inspection) inspectShape() {
	if slices.ContainsFunc(slices.Collect(maps.Values(i.Partitions)), func(p partition) bool { return p.Silent }) {
		i.refuse(pgerror.New(pgerror.FeatureNotSupported, "cannot replicate table %q through its root, since a partition is unlogged or foreign", i.label()).
			WithHint("Set publish_via_partition_root = false on the publication, so that each other partition gets its own table."),
			"ALTER PUBLICATION "+quoteName(i.publication())+" SET (publish_via_partition_root = false);")
	}
	for _, p := range i.Places {
		if !slices.Equal(i.publishedBy(p), i.published()) {
			i.refuse(pgerror.New(pgerror.FeatureNotSupported, "cannot use different column lists for table %q in different publications", i.label()).
				WithHint("Give it the same columns in %q and %q.", i.publication(), p.Publication), i.republish(i.published()))
		}
	}
}

func (i *inspection) inspectColumns() {
	if len(i.fingerprint.Columns) == 0 {
		report := pgerror.New(pgerror.FeatureNotSupported, "cannot replicate table %q, which has no columns", i.label()).
			WithHint("Add a column, or take it out of the publication.")
		i.leaveOut(report, "")
	}
	listed := i.Places.any(func(p place) bool { return len(p.Columns) > 0 })
	withoutGenerated := "-- Subscribe WITH (allow_generated_columns)."
	if i.server.Major >= schemasMajor {
		withoutGenerated = i.republish(slices.DeleteFunc(i.published(), func(a attribute) bool { return a.Generated != "" }))
	}
	for _, a := range i.Attributes {
		switch sent := i.fingerprint.index(a.Number) >= 0; {
		case a.Generated == "" || listed && !sent:
		case !i.config.Generated:
			i.refuse(pgerror.New(pgerror.FeatureNotSupported, "cannot replicate generated column %q of table %q", a.Name, i.label()).
				WithHint("Set allow_generated_columns, or leave it out with a column list in the publication."), withoutGenerated)
		case !sent:
			i.warn(pgerror.New(pgerror.SuccessfulCompletion, "generated column %q of table %q is left out, since the publisher does not send it", a.Name, i.label()), "")
		}
	}
}

func (i *inspection) inspectKey() {
	changes, addKey := i.Places.publishes('u') || i.Places.publishes('d'), "ALTER TABLE "+i.quoted()+" ADD PRIMARY KEY (…);"
	leafKeys, _ := i.leafKeys()
	const alignLeaves = "Give all partitions the same replica identity."
	unwritable := func(format string) *pgerror.Error {
		return pgerror.New(pgerror.GeneralWarning, format, i.label()).WithDetail("The publisher refuses updates and deletes of it while they are published.")
	}
	switch {
	case !changes:
	case len(leafKeys) > 1 && i.fingerprint.Key == nil:
		i.refuse(pgerror.New(pgerror.FeatureNotSupported, "cannot replicate table %q, which has no key, and whose partitions have different ones", i.label()).WithHint(alignLeaves), addKey)
	case len(leafKeys) > 1:
		i.warn(pgerror.New(pgerror.GeneralWarning, "the partitions of table %q have different replica identities", i.label()).
			WithDetail("A change that comes without the table's key has the table copied again.").WithHint(alignLeaves), "ALTER TABLE … REPLICA IDENTITY DEFAULT;")
	case i.FullIdentity && i.Places.any(func(p place) bool { return len(p.Columns) > 0 }):
		fix := i.republish(nil)
		if i.HasPrimaryKey && !i.Deferrable {
			fix = "ALTER TABLE " + i.quoted() + " REPLICA IDENTITY DEFAULT;"
		}
		i.warn(unwritable("table %q has a column list and REPLICA IDENTITY FULL").WithHint("Give it a key as its replica identity, or publish it without a list."), fix)
	case i.Deferrable && !i.FullIdentity && !i.Partitioned:
		i.warn(unwritable("the primary key of table %q is deferrable").WithHint("Set REPLICA IDENTITY FULL."), "ALTER TABLE "+i.quoted()+" REPLICA IDENTITY FULL;")
	case i.fingerprint.Whole && !i.Deferrable && !i.config.WholeRows:
		i.refuse(pgerror.New(pgerror.FeatureNotSupported, "cannot replicate updates and deletes of table %q, which has no key", i.label()).
			WithDetail("Its replica identity is FULL.").WithHint("Give it a primary key, set full_row_identity, or publish it with publish = 'insert, truncate'."), addKey)
	case i.fingerprint.Key != nil:
	case len(i.Key) > 0:
		withKey := slices.DeleteFunc(slices.Clone(i.Attributes), func(a attribute) bool { return !slices.Contains(i.published(), a) && !slices.Contains(i.Key, a.Number) })
		i.warn(unwritable("the column list of table %q leaves out its key").WithHint("Add the key's columns to the list."), i.republish(withKey))
	case i.HasPrimaryKey:
		i.warn(unwritable("table %q has no replica identity").WithHint("Set REPLICA IDENTITY DEFAULT."), "ALTER TABLE "+i.quoted()+" REPLICA IDENTITY DEFAULT;")
	default:
		i.warn(unwritable("table %q has no key").WithHint("Give it a primary key, or publish it with publish = 'insert, truncate'."), addKey)
	}
}

func (i *inspection) inspectReader(role string) {
	refuse := func(detail, fix string) {
		i.refuse(pgerror.New(pgerror.InsufficientPrivilege, "role %q cannot read all of table %q on the publisher", role, i.label()).
			WithDetail("%s", detail).WithHint("Run %s there.", fix), fix+";")
	}
	if !i.SchemaUsable {
		refuse("It has no USAGE privilege on the schema.", fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s", quoteName(i.Schema), quoteName(role)))
	}
	needed := slices.DeleteFunc(slices.Clone(i.Attributes), func(a attribute) bool { return i.fingerprint.index(a.Number) < 0 && !i.Places.filters(a.Number) })
	if unreadable := slices.IndexFunc(needed, func(a attribute) bool { return !a.Readable }); unreadable >= 0 {
		privilege := "SELECT"
		if len(needed) < len(i.Attributes) {
			privilege += " (" + quoteAttributes(needed) + ")"
		}
		refuse(fmt.Sprintf("It has no SELECT privilege on column %q.", needed[unreadable].Name), fmt.Sprintf("GRANT %s ON %s TO %s", privilege, i.quoted(), quoteName(role)))
	}
	if i.RowSecurity {
		refuse("Row security would hide rows from the copy.", fmt.Sprintf("ALTER ROLE %s BYPASSRLS", quoteName(role)))
	}
}
