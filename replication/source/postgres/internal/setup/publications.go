package setup

import (
	"slices"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/quote"
)

// PublicationFindings tells of the publications that are wanted and do not exist, and of what the others have.
func PublicationFindings(wanted, existing []string, relations []catalog.Relation) []source.Finding {
	const thenRefresh = "then run ALTER SUBSCRIPTION … REFRESH PUBLICATION."
	const needKeys = "Choose tables with a key, since the publisher refuses updates and deletes of the others"
	var findings []source.Finding
	for _, name := range wanted {
		if slices.Contains(existing, name) {
			continue
		}
		report := pgerror.New(pgerror.UndefinedObject, "publication %q does not exist on the publisher", name).
			WithHint("Check the database in the connection string. Or create it there, and " + thenRefresh)
		fix := source.Advice("%s: CREATE PUBLICATION %s FOR TABLE …;", needKeys, quote.Name(name))
		findings = append(findings, source.Finding{Fatal: true, Object: name, Fix: fix, Report: report})
	}
	if len(existing) > 0 && !slices.ContainsFunc(relations, catalog.Relation.IsPublished) {
		report := pgerror.New(pgerror.GeneralWarning, "the publication has no tables").
			WithHint("Add some there, and " + thenRefresh)
		fix := source.Advice("%s: ALTER PUBLICATION %s ADD TABLE …;", needKeys, quote.Name(existing[0]))
		findings = append(findings, source.Finding{Object: existing[0], Fix: fix, Report: report})
	}
	return append(findings, suggestRoots(relations)...)
}

// suggestRoots tells of the topmost partitioned tables that only Serac's own queries can read as a whole.
func suggestRoots(relations []catalog.Relation) []source.Finding {
	roots := slices.DeleteFunc(slices.Clone(relations), func(r catalog.Relation) bool {
		return !r.IsPublishedByPartition()
	})
	underRoot := map[uint32]bool{}
	for _, r := range roots {
		for oid := range r.Partitions {
			underRoot[oid] = true
		}
	}
	var findings []source.Finding
	for _, r := range roots {
		if underRoot[r.OID] {
			continue
		}
		report := pgerror.New(pgerror.SuccessfulCompletion,
			"each partition of table %q gets an Iceberg table of its own", r.Label()).
			WithDetail("Queries on Serac can read them as one, and other engines cannot.").
			WithHint("For one Iceberg table, subscribe to a publication WITH (publish_via_partition_root = true).")
		findings = append(findings, source.Finding{Object: r.Label(), Report: report})
	}
	return findings
}
