package postgres

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// inspection collects the findings about one table.
type inspection struct {
	relation
	config      source.Config
	server      server
	fingerprint *fingerprint
	// alone is set if the database is known to have no other subscriber, whom a fix could harm.
	alone    bool
	findings []source.Finding
}

// inspectTable finds all that keeps a table from being replicated exactly, or from being written on the publisher.
func (p *Publisher) inspectTable(r relation, f *fingerprint, at server) []source.Finding {
	i := &inspection{relation: r, config: p.config, server: at, fingerprint: f}
	return i.run()
}

func (i *inspection) run() []source.Finding {
	i.inspectShape()
	i.inspectColumns()
	i.inspectKey()
	i.inspectReader(i.server.Role)
	if i.Name == "serac_leases" {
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

// briefly gives up rather than have the application's queries queue up behind its wait for a lock.
func briefly(statements string) string {
	return "BEGIN; SET LOCAL lock_timeout = '2s'; " + statements + "; COMMIT;"
}

// unlessShared is for statements that also change what other subscribers get.
func (i *inspection) unlessShared(statements string) string {
	if i.alone {
		return briefly(statements)
	}
	return source.Advice("The database has other subscribers, for whom this would hold too: %s;", statements)
}

func (i *inspection) setIdentity(identity string) string {
	return "ALTER TABLE " + i.quoted() + " REPLICA IDENTITY " + identity
}

// republish is the fix that publishes only some columns of the table. It changes a publication in place only if
// no other subscriber needs that as it is, and if the publisher would go on taking updates of the table.
func (i *inspection) republish(columns []attribute) string {
	table := "TABLE ONLY " + i.quoted() + " (" + quoteAttributes(columns) + ")"
	listsKey := !slices.ContainsFunc(i.Key, func(number int) bool {
		return !slices.ContainsFunc(columns, func(a attribute) bool { return a.Number == number })
	})
	switch {
	case len(columns) == 0 || i.FullIdentity || i.Partitioned || !listsKey:
		return ""
	case !i.alone || len(i.Places) != 1 || i.Places[0].Entry == 0 || i.Places[0].Filter != "":
		return source.Advice("Give Serac a publication of its own: CREATE PUBLICATION … FOR %s, …;", table)
	}
	return briefly(fmt.Sprintf("ALTER PUBLICATION %s DROP TABLE ONLY %s; ALTER PUBLICATION %[1]s ADD %[3]s", quoteName(i.publication()), i.quoted(), table))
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
		report := pgerror.New(pgerror.FeatureNotSupported, "cannot replicate table %q through its root, since a partition is unlogged or foreign", i.label()).
			WithHint("Subscribe to a publication without publish_via_partition_root, so that each other partition gets its own table.")
		i.refuse(report, source.Advice("%s", report.Hint))
	}
	for _, p := range i.Places {
		if !slices.Equal(i.publishedBy(p), i.published()) {
			report := pgerror.New(pgerror.FeatureNotSupported, "cannot use different column lists for table %q in different publications", i.label()).
				WithHint("Subscribe to only one of %q and %q, or to a new publication that has the tables of both.", i.publication(), p.Publication)
			i.refuse(report, source.Advice("%s", report.Hint))
		}
	}
}

func (i *inspection) inspectColumns() {
	if len(i.fingerprint.Columns) == 0 {
		report := pgerror.New(pgerror.FeatureNotSupported, "cannot replicate table %q, which has no columns", i.label()).
			WithHint("Add a column, or take it out of the publication.")
		i.leaveOut(report, source.Advice("%s", report.Hint))
	}
	listed := i.Places.any(func(p place) bool { return len(p.Columns) > 0 })
	withoutGenerated := "-- Subscribe WITH (allow_generated_columns)."
	if i.server.Major >= schemasMajor {
		plain := slices.DeleteFunc(i.published(), func(a attribute) bool { return a.Generated != "" })
		withoutGenerated = cmp.Or(i.republish(plain), withoutGenerated)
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
	changes := i.Places.publishes('u') || i.Places.publishes('d')
	addKey := source.Advice("Choose a key. The table is locked while its index is built: ALTER TABLE %s ADD PRIMARY KEY (…);", i.quoted())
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
			WithDetail("A change that comes without the table's key has the table copied again.").WithHint(alignLeaves), source.Advice(alignLeaves))
	case i.FullIdentity && i.Places.any(func(p place) bool { return len(p.Columns) > 0 }):
		// Without its list, the publication would give away the columns that this keeps back.
		fix := addKey
		if i.HasPrimaryKey {
			fix = source.Advice("Give it a replica identity that is not deferrable: %s;", i.setIdentity("USING INDEX …"))
		}
		if i.HasPrimaryKey && !i.Deferrable {
			fix = i.unlessShared(i.setIdentity("DEFAULT"))
		}
		i.warn(unwritable("table %q has a column list and REPLICA IDENTITY FULL").WithHint("Give it a key as its replica identity, or publish it without a list."), fix)
	case i.Deferrable && !i.FullIdentity && !i.Partitioned:
		i.warn(unwritable("the primary key of table %q is deferrable").WithHint("Set REPLICA IDENTITY FULL."), briefly(i.setIdentity("FULL")))
	case i.fingerprint.Whole && !i.Deferrable && !i.config.WholeRows:
		i.refuse(pgerror.New(pgerror.FeatureNotSupported, "cannot replicate updates and deletes of table %q, which has no key", i.label()).
			WithDetail("Its replica identity is FULL.").WithHint("Give it a primary key, set full_row_identity, or move it to a publication with publish = 'insert, truncate'."), addKey)
	case i.fingerprint.Key != nil:
	case len(i.Key) > 0:
		withKey := slices.DeleteFunc(slices.Clone(i.Attributes), func(a attribute) bool { return !slices.Contains(i.published(), a) && !slices.Contains(i.Key, a.Number) })
		report := unwritable("the column list of table %q leaves out its key").WithHint("Add the key's columns to the list.")
		fix := i.republish(withKey)
		// Another publication would not make the table writable.
		if fix == "" || strings.HasPrefix(fix, "--") {
			fix = source.Advice("List the columns (%s) in publication %s, once all its subscribers have those.", quoteAttributes(withKey), quoteName(i.publication()))
		}
		i.warn(report, fix)
	case i.HasPrimaryKey:
		i.warn(unwritable("table %q has no replica identity").WithHint("Set REPLICA IDENTITY DEFAULT."), briefly(i.setIdentity("DEFAULT")))
	default:
		i.warn(unwritable("table %q has no key").WithHint("Give it a primary key, or move it to a publication with publish = 'insert, truncate'."), addKey)
	}
}

func (i *inspection) inspectReader(role string) {
	refuse := func(detail string, way remedy) {
		i.refuse(pgerror.New(pgerror.InsufficientPrivilege, "role %q cannot read all of table %q on the publisher", role, i.label()).
			WithDetail("%s", detail).WithHint("%s", way.hint), way.fix)
	}
	if !i.SchemaUsable {
		refuse("It has no USAGE privilege on the schema.", runThere(fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s", quoteName(i.Schema), quoteName(role))))
	}
	needed := slices.DeleteFunc(slices.Clone(i.Attributes), func(a attribute) bool { return i.fingerprint.index(a.Number) < 0 && !i.Places.filters(a.Number) })
	if unreadable := slices.IndexFunc(needed, func(a attribute) bool { return !a.Readable }); unreadable >= 0 {
		privilege := "SELECT"
		if len(needed) < len(i.Attributes) {
			privilege += " (" + quoteAttributes(needed) + ")"
		}
		grant := fmt.Sprintf("GRANT %s ON %s TO %s", privilege, i.quoted(), quoteName(role))
		refuse(fmt.Sprintf("It has no SELECT privilege on column %q.", needed[unreadable].Name), runThere(grant))
	}
	if i.RowSecurity {
		way := runThere("ALTER ROLE " + quoteName(role) + " BYPASSRLS")
		if i.Writable {
			way = advise("Give Serac a role of its own, with BYPASSRLS. This one may write the table, so an application may rely on its policies.")
		}
		refuse("Row security would hide rows from the copy.", way)
	}
}
