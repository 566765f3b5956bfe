package rest

import (
	"encoding/json"
	"net/http"

	"serac/iceberg"
	"serac/sql"
)

const (
	namespacesPath = "/namespaces"
	namespacePath  = namespacesPath + "/{namespace}"
	tablesPath     = namespacePath + "/tables"
	tablePath      = tablesPath + "/{table}"
)

// configure lists the routes, so that clients ask for no views and send no writes.
func (c *catalog) configure(*http.Request, sql.Listing) (any, error) {
	const get, head = "GET /v1/{prefix}", "HEAD /v1/{prefix}"
	return map[string]any{"defaults": c.defaults, "overrides": struct{}{}, "endpoints": []string{
		get + namespacesPath, get + namespacePath, head + namespacePath,
		get + tablesPath, get + tablePath, head + tablePath,
	}}, nil
}

func checkNamespace(listing sql.Listing, namespace string) error {
	if !listing.HasSchema(namespace) {
		return refuse(http.StatusNotFound, "NoSuchNamespaceException",
			"Namespace %q does not exist, or the role has no USAGE on it.", namespace)
	}
	return nil
}

// listNamespaces lists the schemas, all on one page. No namespace lies within another.
func listNamespaces(r *http.Request, listing sql.Listing) (any, error) {
	namespaces := [][]string{}
	if parent := r.URL.Query().Get("parent"); parent != "" {
		return map[string]any{"namespaces": namespaces}, checkNamespace(listing, parent)
	}
	for _, schema := range listing.Schemas() {
		namespaces = append(namespaces, []string{schema})
	}
	return map[string]any{"namespaces": namespaces}, nil
}

func loadNamespace(r *http.Request, listing sql.Listing) (any, error) {
	namespace := r.PathValue("namespace")
	return map[string]any{
		"namespace":  []string{namespace},
		"properties": struct{}{},
	}, checkNamespace(listing, namespace)
}

func listTables(r *http.Request, listing sql.Listing) (any, error) {
	if err := checkNamespace(listing, r.PathValue("namespace")); err != nil {
		return nil, err
	}
	names, err := listing.Tables(r.Context(), r.PathValue("namespace"))
	identifiers := []any{}
	for _, name := range names {
		identifiers = append(identifiers, map[string]any{"namespace": []string{name.Namespace}, "name": name.Table})
	}
	return map[string]any{"identifiers": identifiers}, err
}

func loadTable(r *http.Request, listing sql.Listing) (any, error) {
	name := iceberg.Name{Namespace: r.PathValue("namespace"), Table: r.PathValue("table")}
	table, err := listing.Table(r.Context(), name)
	switch {
	case err != nil:
		return nil, err
	case table == nil:
		return nil, refuse(http.StatusNotFound, "NoSuchTableException",
			"Iceberg table %q does not exist, or the role may not read it.", name)
	}
	metadata, err := json.Marshal(table.Metadata)
	return map[string]any{
		"metadata-location": table.MetadataLocation(),
		"metadata":          json.RawMessage(metadata),
		"config":            struct{}{},
	}, err
}

// ignoreMetrics accepts and discards the report that older clients send after each scan.
func ignoreMetrics(*http.Request, sql.Listing) (any, error) { return nil, nil }

func refuseOthers(r *http.Request, _ sql.Listing) (any, error) {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return nil, refuse(http.StatusNotFound, "NotFoundException",
			"There is no route %s. The catalog's URI ends with /iceberg, and it has tables only.", r.URL.Path)
	}
	return nil, refuse(http.StatusForbidden, "ForbiddenException",
		"This catalog is read-only. Change tables in SQL on Serac.")
}
