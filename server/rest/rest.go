// Package rest serves Serac's Iceberg tables as a read-only Iceberg REST catalog.
package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"serac/internal/catalogdb"
	"serac/sql"
)

// Root is the path under which Handler has all its routes.
const Root = "/iceberg/"

const (
	version = Root + "v1"
	// maxRequests bounds the requests that are answered at a time. The others wait.
	maxRequests = 16
)

// Database is what the catalog needs of a *sql.Database.
type Database interface {
	CheckPassword(ctx context.Context, name, password string) (sql.Visitor, error)
	Visit(ctx context.Context, visitor sql.Visitor, read func(sql.Listing) error) error
}

type catalog struct {
	database Database
	key      *catalogdb.Key
	// defaults are the properties that tell an engine where the store is.
	defaults map[string]string
}

// Handler returns the catalog. The key seals its tokens, so they outlast a restart.
func Handler(database Database, key *catalogdb.Key, defaults map[string]string) http.Handler {
	c := &catalog{database, key, defaults}
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+version+"/oauth/tokens", c.issueToken)
	for pattern, answer := range map[string]endpoint{
		"GET " + version + "/config":               c.configure,
		"GET " + version + namespacesPath:          listNamespaces,
		"GET " + version + namespacePath:           loadNamespace,
		"GET " + version + tablesPath:              listTables,
		"GET " + version + tablePath:               loadTable,
		"POST " + version + tablePath + "/metrics": ignoreMetrics,
		Root: refuseOthers,
	} {
		routes.Handle(pattern, c.serve(answer))
	}
	slots := make(chan struct{}, maxRequests)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			routes.ServeHTTP(w, withPlusAsSpace(r))
		case <-r.Context().Done():
		}
	})
}

// withPlusAsSpace reads the path as Iceberg's own server does, since its Java client encodes names as forms do.
func withPlusAsSpace(r *http.Request) *http.Request {
	if parsed, err := r.URL.Parse(strings.ReplaceAll(r.URL.EscapedPath(), "+", "%20")); err == nil {
		r = r.Clone(r.Context())
		r.URL.Path = parsed.Path
		r.URL.RawPath = parsed.RawPath
	}
	return r
}

// endpoint answers one route. It returns the body of a response, or nil for none.
type endpoint func(*http.Request, sql.Listing) (any, error)

// refusal is an error in the form of the specification's ErrorModel.
type refusal struct {
	Code    int    `json:"code"`
	Type    string `json:"type"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

func refuse(code int, kind, format string, args ...any) *refusal {
	return &refusal{code, kind, fmt.Sprintf(format, args...)}
}

// serve checks the request's token, and gives the endpoint what that role may see.
func (c *catalog) serve(answer endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		visitor, err := c.bearer(r)
		if err != nil {
			fail(w, r, err)
			return
		}
		var body any
		err = c.database.Visit(r.Context(), visitor, func(listing sql.Listing) (err error) {
			body, err = answer(r, listing)
			return err
		})
		switch {
		case err != nil:
			fail(w, r, err)
		case body == nil || r.Method == http.MethodHead:
			w.WriteHeader(http.StatusNoContent)
		default:
			respond(w, http.StatusOK, body)
		}
	}
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	report, isRefusal := errors.AsType[*refusal](err)
	switch {
	case errors.Is(err, sql.ErrNotAdmitted):
		w.Header().Set("WWW-Authenticate", "Bearer")
		report = refuse(http.StatusUnauthorized, "NotAuthorizedException",
			"The token is missing or no longer valid. Set the catalog's credential to role:password.")
	case !isRefusal:
		// The cause may name files of a table that the role cannot see.
		slog.Warn("a request to the REST catalog failed", "path", r.URL.Path, "error", err)
		report = refuse(http.StatusInternalServerError, "ServiceFailureException",
			"Serac could not read its catalog or the warehouse. Its log has the cause.")
	}
	respond(w, report.Code, map[string]any{"error": report})
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client is gone
}
