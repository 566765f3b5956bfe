// Package catalog reads the publisher's system catalogs: its tables, their types and partitions, and the routes by
// which publications cover them. It waits for no table's lock.
package catalog

import (
	"context"
	"fmt"
	"slices"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/wal"
)

// ColumnListsMajor is the first release that publishes schemas, column lists and row filters.
const ColumnListsMajor = 15

// Catalog is some tables and their types at one instant.
type Catalog struct {
	Relations  []Relation
	Types      Types
	Visibility wal.Visibility
}

// Reader reads the catalogs for one list of publications.
type Reader struct {
	Conn         *client.Conn
	Publications []string
	// Known has, by OID, what an earlier reading found. The defaults of the columns that are newer are read too.
	Known map[uint32]Known
}

// Known is a table as an earlier reading found it.
type Known struct {
	LastNumber int
	Partitions map[uint32]Partition
}

// ExistingPublications returns those of the publications that exist.
func (r Reader) ExistingPublications(ctx context.Context) ([]string, error) {
	var all []string
	if err := r.Conn.Query(ctx, &all, "SELECT json_agg(pubname) FROM pg_publication"); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(r.Publications), func(name string) bool {
		return !slices.Contains(all, name)
	}), nil
}

// Published reads all published tables, and some that are not. The caller has to look for UnknownOptions.
func (r Reader) Published(ctx context.Context) (Catalog, error) {
	return r.read(ctx, r.selectCandidates(), "")
}

// Tables reads some tables. It refuses publications with UnknownOptions.
func (r Reader) Tables(ctx context.Context, oids []uint32) (Catalog, error) {
	return r.readUnderstood(ctx, selectOIDs(oids), "")
}

// TablesAndPublished reads some tables and all published ones, at one instant. It refuses publications with
// UnknownOptions.
func (r Reader) TablesAndPublished(ctx context.Context, oids []uint32) (Catalog, error) {
	condition := fmt.Sprintf(askedOrCovered, quote.OIDs(oids))
	return r.readUnderstood(ctx, selectOIDs(oids)+" UNION "+r.selectCandidates(), condition)
}

func selectOIDs(oids []uint32) string { return "SELECT unnest(" + quote.OIDs(oids) + ")" }

// selectCandidates returns a query of OIDs among which are all published tables.
func (r Reader) selectCandidates() string {
	names := quote.Texts(r.Publications)
	return fmt.Sprintf(candidatesQuery, names, r.ifSchemasArePublished(fmt.Sprintf(schemaCandidates, names)))
}

// ifSchemasArePublished leaves out SQL that reads pg_publication_namespace on a release that lacks it.
func (r Reader) ifSchemasArePublished(sql string) string {
	if r.Conn.Major < ColumnListsMajor {
		return ""
	}
	return sql
}

func (r Reader) readUnderstood(ctx context.Context, selection, condition string) (Catalog, error) {
	read, err := r.read(ctx, selection, condition)
	if err != nil {
		return Catalog{}, err
	}
	unknown, err := r.UnknownOptions(ctx)
	if len(unknown) > 0 {
		return Catalog{}, &source.Refusal{Report: unknown[0].Report}
	}
	return read, err
}

// read reads the tables whose OIDs a query selects, and that meet a condition.
func (r Reader) read(ctx context.Context, selection, condition string) (Catalog, error) {
	var read Catalog
	err := r.Conn.Query(ctx, &read.Visibility, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"+wal.VisibilityQuery)
	if err != nil {
		return read, err
	}
	schemas := r.ifSchemasArePublished(schemaRoutes)
	query := fmt.Sprintf(relationsQuery, selection, quote.Texts(r.Publications), schemas, condition)
	if err := r.Conn.Query(ctx, &read.Relations, query); err != nil {
		return read, err
	}
	for i := range read.Relations {
		read.Relations[i].resolveRoutes()
		if err := r.readDefaults(ctx, &read.Relations[i]); err != nil {
			return read, err
		}
	}
	read.Types, err = readTypes(ctx, r.Conn, read.Relations)
	if err != nil {
		return read, err
	}
	_, err = r.Conn.Exec(ctx, "COMMIT")
	return read, err
}
