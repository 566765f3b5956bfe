// Package restcatalog is a small Iceberg REST catalog for tables in a local folder, with the habits of hosted ones:
// it gzips metadata, lists snapshots newest first, and gives its 404s no type.
package restcatalog

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
)

// Catalog keeps no namespaces: it denies having any, and takes tables in all.
type Catalog struct {
	URL string
	// Endpoints are what its configuration lists. Set them before the first request.
	Endpoints []string

	intercept atomic.Pointer[Interceptor]
	mu        sync.Mutex
	// tables are by namespace and name.
	tables map[[2]string]*version
}

type version struct {
	Location string          `json:"metadata-location"`
	Encoded  json.RawMessage `json:"metadata"`
	metadata table.Metadata
}

// Interceptor may answer a request in the catalog's place.
type Interceptor func(w http.ResponseWriter, r *http.Request) (answered bool)

// Intercept replaces the interceptor, which may be nil.
func (c *Catalog) Intercept(intercept Interceptor) { c.intercept.Store(&intercept) }

// Refuse has the requests with a method, and a path that ends in a suffix, answered with a status and a type of error.
func (c *Catalog) Refuse(method, suffix string, status int, kind string) {
	c.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != method || !strings.HasSuffix(r.URL.Path, suffix) {
			return false
		}
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{"type": kind}})
		return true
	})
}

// Forget drops a table as another engine would.
func (c *Catalog) Forget(namespace, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.tables, [2]string{namespace, name})
}

// Start serves a catalog until the test ends.
func Start(t testing.TB) *Catalog {
	c := &Catalog{tables: map[[2]string]*version{}}
	c.Intercept(nil)
	routes := http.NewServeMux()
	for pattern, answer := range map[string]func(*http.Request) (any, error){
		"GET /v1/config":                                c.config,
		"GET /v1/namespaces/{namespace}":                func(*http.Request) (any, error) { return nil, errNotFound },
		"POST /v1/namespaces":                           func(*http.Request) (any, error) { return struct{}{}, nil },
		"GET /v1/namespaces/{namespace}/tables":         c.list,
		"POST /v1/namespaces/{namespace}/tables":        c.create,
		"GET /v1/namespaces/{namespace}/tables/{name}":  c.load,
		"POST /v1/namespaces/{namespace}/tables/{name}": c.commit,
		"POST /v1/tables/rename":                        c.rename,
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, answer) })
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := *c.intercept.Load(); intercept == nil || !intercept(w, r) {
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

var errNotFound, errConflict = errors.New("not found"), errors.New("conflict")

func (c *Catalog) serve(w http.ResponseWriter, r *http.Request, answer func(*http.Request) (any, error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reply, err := answer(r)
	switch {
	case errors.Is(err, errNotFound):
		w.WriteHeader(http.StatusNotFound)
	case errors.Is(err, errConflict):
		w.WriteHeader(http.StatusConflict)
	case err != nil:
		w.WriteHeader(http.StatusBadRequest)
	}
	if err != nil {
		reply = map[string]any{"error": map[string]string{"message": err.Error()}}
	}
	_ = json.NewEncoder(w).Encode(reply) // the client has left
}

func nameOf(r *http.Request) [2]string {
	return [2]string{r.PathValue("namespace"), r.PathValue("name")}
}

func (c *Catalog) config(*http.Request) (any, error) { //nolint:unparam // it is one of the answers
	return map[string]any{"endpoints": c.Endpoints}, nil
}

// list gives one table a page.
func (c *Catalog) list(r *http.Request) (any, error) {
	for _, name := range slices.SortedFunc(maps.Keys(c.tables), func(a, b [2]string) int {
		return strings.Compare(a[1], b[1])
	}) {
		if name[0] == r.PathValue("namespace") && name[1] > r.FormValue("pageToken") {
			return map[string]any{"identifiers": []identifier{{name[:1], name[1]}}, "next-page-token": name[1]}, nil
		}
	}
	return map[string]any{"identifiers": []identifier{}}, nil
}

func (c *Catalog) load(r *http.Request) (any, error) {
	if c.tables[nameOf(r)] == nil {
		return nil, errNotFound
	}
	return c.tables[nameOf(r)], nil
}

func (c *Catalog) create(r *http.Request) (any, error) {
	var request struct {
		Name, Location string
		Schema         *spec.Schema
		Properties     spec.Properties
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return nil, err
	}
	name := [2]string{r.PathValue("namespace"), request.Name}
	if c.tables[name] != nil {
		return nil, errConflict
	}
	metadata, err := table.NewMetadata(request.Schema, spec.UnpartitionedSpec, table.UnsortedSortOrder,
		request.Location, request.Properties)
	if err != nil {
		return nil, err
	}
	return c.store(name, metadata)
}

func (c *Catalog) commit(r *http.Request) (any, error) {
	var request struct {
		Requirements table.Requirements
		Updates      table.Updates
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return nil, err
	}
	current := c.tables[nameOf(r)]
	if current == nil {
		return nil, errNotFound
	}
	for _, requirement := range request.Requirements {
		if requirement.Validate(current.metadata) != nil {
			return nil, errConflict
		}
	}
	if len(request.Updates) == 0 {
		return current, nil
	}
	metadata, err := table.UpdateTableMetadata(current.metadata, request.Updates, current.Location)
	if err != nil {
		return nil, err
	}
	return c.store(nameOf(r), metadata)
}

type identifier struct {
	Namespace []string `json:"namespace"`
	Name      string   `json:"name"`
}

func (c *Catalog) rename(r *http.Request) (any, error) {
	var request struct{ Source, Destination identifier }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return nil, err
	}
	from := [2]string{request.Source.Namespace[0], request.Source.Name}
	c.tables[[2]string{request.Destination.Namespace[0], request.Destination.Name}] = c.tables[from]
	delete(c.tables, from)
	return struct{}{}, nil
}

func (c *Catalog) store(name [2]string, metadata table.Metadata) (*version, error) {
	encoded, err := Reverse(metadata, "snapshots", "schemas")
	if err != nil {
		return nil, err
	}
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write(encoded) // a buffer takes everything
	_ = writer.Close()
	location := metadata.Location() + "/metadata/" + uuid.NewString() + ".gz.metadata.json"
	path := strings.TrimPrefix(location, "file://")
	c.tables[name] = &version{location, encoded, metadata}
	return c.tables[name], errors.Join(os.MkdirAll(filepath.Dir(path), 0o700),
		os.WriteFile(path, zipped.Bytes(), 0o600))
}

// Reverse encodes metadata with some of its lists from new to old.
func Reverse(metadata table.Metadata, lists ...string) ([]byte, error) {
	encoded, err := json.Marshal(metadata)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	if err := decoder.Decode(&fields); err != nil {
		return nil, err
	}
	for _, name := range lists {
		list, _ := fields[name].([]any)
		slices.Reverse(list)
	}
	return json.Marshal(fields)
}
