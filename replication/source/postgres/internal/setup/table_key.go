package setup

import (
	"slices"
	"strings"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/quote"
)

// checkKey finds what is wrong with the replica identity of a table whose updates or deletes are published.
func (t *Table) checkKey() []source.Finding {
	if !t.Routes.Publishes(catalog.Update) && !t.Routes.Publishes(catalog.Delete) {
		return nil
	}
	const alignLeaves = "Give all partitions the same replica identity."
	const orInsertsOnly = "or move it to a publication with publish = 'insert, truncate'."
	leafKeys, _ := t.LeafKeys()
	var finding source.Finding
	switch {
	case len(leafKeys) > 1 && t.Fingerprint.Key == nil:
		report := pgerror.New(pgerror.FeatureNotSupported,
			"cannot replicate table %q, which has no key, and whose partitions have different ones", t.Label()).
			WithHint(alignLeaves)
		finding = t.refusal(report, t.addKey())
	case len(leafKeys) > 1:
		report := pgerror.New(pgerror.GeneralWarning,
			"the partitions of table %q have different replica identities", t.Label()).
			WithDetail("A change that comes without the table's key has the table compared with its source.").
			WithHint(alignLeaves)
		finding = t.warning(report, source.Advice(alignLeaves))
	case t.FullIdentity && t.Routes.HasColumnList():
		finding = t.unwritable("table %q has a column list and REPLICA IDENTITY FULL",
			"Give it a key as its replica identity, or publish it without a list.", t.replaceFullIdentity())
	case t.Deferrable && !t.FullIdentity && !t.Partitioned:
		finding = t.unwritable("the primary key of table %q is deferrable",
			"Set REPLICA IDENTITY FULL.", withLockTimeout(t.setIdentity("FULL")))
	case t.Fingerprint.Whole && !t.Deferrable && !t.Config.WholeRows:
		report := pgerror.New(pgerror.FeatureNotSupported,
			"cannot replicate updates and deletes of table %q, which has no key", t.Label()).
			WithDetail("Its replica identity is FULL.").
			WithHint("Give it a primary key, set full_row_identity, " + orInsertsOnly)
		finding = t.refusal(report, t.addKey())
	case t.Fingerprint.Key != nil:
		return nil
	case len(t.Key) > 0:
		finding = t.unwritable("the column list of table %q leaves out its key",
			"Add the key's columns to the list.", t.listKey())
	case t.HasPrimaryKey:
		finding = t.unwritable("table %q has no replica identity",
			"Set REPLICA IDENTITY DEFAULT.", withLockTimeout(t.setIdentity("DEFAULT")))
	default:
		finding = t.unwritable("table %q has no key", "Give it a primary key, "+orInsertsOnly, t.addKey())
	}
	return []source.Finding{finding}
}

// withSnapshotNote adds to the findings about the key that the table cannot be copied in chunks, if that is so.
func (t *Table) withSnapshotNote(findings []source.Finding) []source.Finding {
	const note = "It is copied under one snapshot, which holds back vacuum, and a fault starts that copy anew."
	identity := t.Fingerprint.Identity
	switch {
	case identity.Key != nil && !identity.Whole && !identity.Loose, len(t.Fingerprint.Columns) == 0:
		return findings
	case len(findings) == 0:
		report := pgerror.New(pgerror.SuccessfulCompletion,
			"table %q has no key that is unique to each row", t.Label()).
			WithDetail(note)
		return []source.Finding{t.warning(report, t.usableKey())}
	case !findings[0].Refuses:
		findings[0].Report.Detail += " " + note
	}
	return findings
}

func (t *Table) usableKey() string {
	if !t.HasPrimaryKey {
		return t.addKey()
	}
	return source.Advice("Use a replica identity that is published, not deferrable, and alike in all partitions.")
}

// unwritable is a warning that concerns the application more than the replica. The format takes the table's name.
func (t *Table) unwritable(format, hint, fix string) source.Finding {
	report := pgerror.New(pgerror.GeneralWarning, format, t.Label()).
		WithDetail("The publisher refuses updates and deletes of it while they are published.").
		WithHint("%s", hint)
	return t.warning(report, fix)
}

func (t *Table) setIdentity(identity string) string {
	return "ALTER TABLE " + t.quoted() + " REPLICA IDENTITY " + identity
}

func (t *Table) addKey() string {
	return source.Advice(
		"Choose a key. The table is locked while its index is built: ALTER TABLE %s ADD PRIMARY KEY (…);",
		t.quoted())
}

// replaceFullIdentity is the fix that keeps the column list. To drop that would give away the columns that it hides.
func (t *Table) replaceFullIdentity() string {
	switch {
	case !t.HasPrimaryKey:
		return t.addKey()
	case t.Deferrable:
		return source.Advice("Give it a replica identity that is not deferrable: %s;", t.setIdentity("USING INDEX …"))
	case t.SoleSubscriber:
		return withLockTimeout(t.setIdentity("DEFAULT"))
	default:
		return source.Advice("The database has other subscribers, for whom this would hold too: %s;",
			t.setIdentity("DEFAULT"))
	}
}

// listKey is the fix that adds the key to the column list.
func (t *Table) listKey() string {
	published := t.PublishedAttributes()
	withKey := slices.DeleteFunc(slices.Clone(t.Attributes), func(a catalog.Attribute) bool {
		return !slices.Contains(published, a) && !slices.Contains(t.Key, a.Number)
	})
	// The advice to make another publication will not do, since this one would keep the table unwritable.
	if fix := t.republish(withKey); fix != "" && !strings.HasPrefix(fix, "--") {
		return fix
	}
	return source.Advice("List the columns (%s) in publication %s, once all its subscribers have those.",
		quoteAttributes(withKey), quote.Name(t.firstPublication()))
}
