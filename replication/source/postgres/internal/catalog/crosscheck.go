package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/quote"
)

// Serac works out from the catalogs what a publication has, since asking the server takes locks. A later release may
// have rules that Serac lacks, and two checks keep those from passing unseen. Every reading of the catalogs refuses
// columns and values that are not known. And every command compares the outcome with pg_publication_tables.

// knownColumns are those of the publications' catalogs up to Postgres 19. Serac replicates no sequences.
var knownColumns = []string{
	"oid", "pubname", "pubowner", "puballtables", "puballsequences",
	"pubinsert", "pubupdate", "pubdelete", "pubtruncate", "pubviaroot",
	"prpubid", "prrelid", "prexcept", "prqual", "prattrs",
	"pnpubid", "pnnspid",
}

// knownValues are those of the columns to which a release may add some.
var knownValues = map[string][]string{"pubgencols": {"n", "s"}}

// optionsQuery lists what the publications' rows have beyond knownColumns.
// A column that is NULL or false asks for nothing.
const optionsQuery = `
WITH publication AS (
	SELECT oid, pubname, to_jsonb(p) AS entry FROM pg_publication p WHERE pubname IN (%[1]s)
), entries AS (
	SELECT pubname, entry FROM publication
	UNION ALL SELECT pubname, to_jsonb(r) FROM publication p JOIN pg_publication_rel r ON prpubid = p.oid
	%[2]s
)
SELECT json_agg(o) FROM (
	SELECT DISTINCT pubname AS publication, key AS column, value #>> '{}' AS value
	FROM entries, jsonb_each(entry - ARRAY[%[3]s]) WHERE value NOT IN ('null', 'false') ORDER BY 1, 2, 3) o`

const schemaEntries = `UNION ALL SELECT pubname, to_jsonb(s)
	FROM publication p JOIN pg_publication_namespace s ON pnpubid = p.oid`

// UnknownOptions has one finding for each column of a publication that Serac does not understand.
func (r Reader) UnknownOptions(ctx context.Context) (findings []source.Finding, _ error) {
	type option struct{ Publication, Column, Value string }
	var options []option
	schemas := r.ifSchemasArePublished(schemaEntries)
	query := fmt.Sprintf(optionsQuery, quote.Texts(r.Publications), schemas, quote.Texts(knownColumns))
	if err := r.Conn.Query(ctx, &options, query); err != nil {
		return nil, err
	}
	options = slices.DeleteFunc(options, func(o option) bool { return slices.Contains(knownValues[o.Column], o.Value) })
	options = slices.CompactFunc(options, func(a, b option) bool {
		return a.Publication == b.Publication && a.Column == b.Column
	})
	for _, o := range options {
		report := pgerror.New(pgerror.FeatureNotSupported,
			"publication %q uses a feature that Serac does not understand", o.Publication).
			WithDetail("The catalogs of Postgres %d have %s = %.100q for it, which may change what it publishes.",
				r.Conn.Major, o.Column, o.Value).
			WithHint("Upgrade Serac, or subscribe to a publication without that feature.")
		findings = append(findings, refusalOf(o.Publication, report))
	}
	return findings, nil
}

func refusalOf(object string, report *pgerror.Error) source.Finding {
	return source.Finding{
		Fatal:   true,
		Refuses: true,
		Object:  object,
		Report:  report,
		Fix:     source.Advice("%s", report.Hint),
	}
}

// membership is a table whose changes a publication sends under the table's own name.
type membership struct{ Publication, Schema, Name string }

func (m membership) String() string { return m.Schema + "." + m.Name }

// membersQuery gives up at a table's lock, so that a long ALTER holds up no command. The server also lists
// partitions that have no WAL.
const membersQuery = `SET LOCAL lock_timeout = '100ms';
SELECT json_agg(json_build_object('publication', pubname, 'schema', schemaname, 'name', tablename))
FROM pg_publication_tables JOIN pg_namespace n ON nspname = schemaname
JOIN pg_class ON relnamespace = n.oid AND relname = tablename
WHERE pubname IN (%s) AND relkind IN ('r', 'p') AND relpersistence = 'p'`

// mismatchRounds is how often a table must differ in a row, since it may have changed between the two readings.
const mismatchRounds = 4

// MembershipMismatches has a finding for each table about which Serac and the server disagree. It finds none while a
// table is locked.
func (r Reader) MembershipMismatches(ctx context.Context, relations []Relation) ([]source.Finding, error) {
	mismatches, err := r.compareMemberships(ctx, relations)
	if err != nil {
		return nil, err
	}
	for round := 1; round < mismatchRounds && len(mismatches) > 0; round++ {
		time.Sleep(client.PollPeriod)
		read, err := r.Published(ctx)
		if err != nil {
			return nil, err
		}
		again, err := r.compareMemberships(ctx, read.Relations)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(mismatches, func(m membership, listed bool) bool {
			listedAgain, still := again[m]
			return !still || listedAgain != listed
		})
	}
	var findings []source.Finding
	for m, listed := range mismatches {
		report := pgerror.New(pgerror.FeatureNotSupported, "Serac cannot tell whether publication %q has table %q",
			m.Publication, m).
			WithHint("Upgrade Serac, or subscribe to a publication that lists its tables by name.")
		report.Detail = "By the rules that Serac knows it does, but pg_publication_tables lacks it."
		if listed {
			report.Detail = "By the rules that Serac knows it does not, but pg_publication_tables lists it."
		}
		findings = append(findings, refusalOf(m.String(), report))
	}
	slices.SortFunc(findings, func(a, b source.Finding) int {
		return strings.Compare(a.Report.Message, b.Report.Message)
	})
	return findings, nil
}

// compareMemberships returns the memberships that only one side has: true for the server's, and false for Serac's.
func (r Reader) compareMemberships(ctx context.Context, relations []Relation) (map[membership]bool, error) {
	var listed []membership
	err := r.Conn.Query(ctx, &listed, fmt.Sprintf(membersQuery, quote.Texts(r.Publications)))
	// The view also fails for a table or a publication that is dropped while it runs.
	if client.HasCode(err, pgerror.LockNotAvailable, pgerror.InternalError, pgerror.UndefinedObject) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	mismatches := map[membership]bool{}
	for _, m := range listed {
		mismatches[m] = true
	}
	for _, table := range relations {
		for _, publication := range table.memberOf {
			m := membership{publication, table.Schema, table.Name}
			if mismatches[m] {
				delete(mismatches, m)
			} else {
				mismatches[m] = false
			}
		}
	}
	return mismatches, nil
}
