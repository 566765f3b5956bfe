// Package rest serves Serac's Iceberg tables as a read-only Iceberg REST catalog.
package rest

import (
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
	// maxRequests are answered at a time, and the others wait.
	maxRequests = 16
)

type catalog struct {
	database *sql.Database
	key      *catalogdb.Key
	// defaults are the properties that tell an engine where the store is.
	defaults map[string]string
}

// Handler returns the catalog. The key seals its tokens, so they outlast a restart.
func Handler(database *sql.Database, key *catalogdb.Key, defaults map[string]string) http.Handler {
	c, routes := &catalog{database, key, defaults}, http.NewServeMux()
	routes.HandleFunc("POST "+version+"/oauth/tokens", c.issueToken)
	for pattern, answer := range map[string]answerer{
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
	turns := make(chan struct{}, maxRequests)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
			routes.ServeHTTP(w, withPlusAsSpace(r))
		case <-r.Context().Done():
		}
	})
}

// withPlusAsSpace reads the path as Iceberg's own server does, since its Java client encodes names as forms do.
func withPlusAsSpace(r *http.Request) *http.Request {
	if parsed, err := r.URL.Parse(strings.ReplaceAll(r.URL.EscapedPath(), "+", "%20")); err == nil {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = parsed.Path, parsed.RawPath
	}
	return r
}

// answerer returns the body of a response, or nil for none.
type answerer func(*http.Request, sql.Listing) (any, error)

// refusal is an error as the specification has it.
type refusal struct {
	Code    int    `json:"code"`
	Type    string `json:"type"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

func refuse(code int, kind, format string, args ...any) *refusal {
	return &refusal{code, kind, fmt.Sprintf(format, args...)}
}

func (c *catalog) serve(answer answerer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body any
		visitor, err := c.bearer(r)
		if err == nil {
			err = c.database.Visit(r.Context(), visitor, func(listing sql.Listing) (err error) {
				body, err = answer(r, listing)
				return err
			})
		}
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
	report, foreseen := errors.AsType[*refusal](err)
	switch {
	case errors.Is(err, sql.ErrNotAdmitted):
		w.Header().Set("WWW-Authenticate", "Bearer")
		report = refuse(http.StatusUnauthorized, "NotAuthorizedException", "The token is missing or no longer valid. Set the catalog's credential to role:password.")
	case !foreseen:
		// The cause may name files of a table that the role cannot see.
		slog.Warn("a request to the REST catalog failed", "path", r.URL.Path, "error", err)
		report = refuse(http.StatusInternalServerError, "ServiceFailureException", "Serac could not read its catalog or the warehouse. Its log has the cause.")
	}
	respond(w, report.Code, map[string]any{"error": report})
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // nobody is left to tell
}
