// Package external talks to the catalogs that are not in Serac's own database: Iceberg's REST catalogs, and AWS Glue.
//
// Glue is reached through the AWS SDK. iceberg-go has catalogs of both kinds, but they hide vended credentials, and
// would write through a file system of their own.
package external

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"serac/internal/task"
)

// concurrentRequests bounds the requests that one operation has under way.
const concurrentRequests = 8

var (
	// ErrConflict means that a name is taken, or that a table is not at the version that was expected.
	ErrConflict = errors.New("the catalog has a conflict")
	// ErrRefused is any answer that will stay the same until somebody mends something.
	ErrRefused = errors.New("the catalog refuses")
)

// Name names a table, in a namespace of one level.
type Name struct{ Namespace, Table string }

// Taken refuses a name because of a table whose name differs in case.
type Taken struct{ name, holder string }

func (t *Taken) Error() string {
	return fmt.Sprintf("%v the name %s, since it has %s and ignores case", ErrRefused, t.name, t.holder)
}

func (t *Taken) Unwrap() error { return ErrRefused }

// IsBy reports whether the table that has the name is the given one.
func (t *Taken) IsBy(name Name) bool { return t.holder == exact(name) }

// Version is a table's metadata and the file that holds it.
type Version struct {
	Location string
	Metadata table.Metadata
}

// Entry is what a catalog has under a name. Its location is "" if there is nothing.
type Entry struct {
	Location string
	// Metadata is nil unless the catalog sent it along.
	Metadata json.RawMessage
}

// Move is the change of a table from one version to a later one.
type Move struct {
	Name     Name
	From, To Version
}

// MoveError is the failure of one table's commit.
type MoveError struct {
	Name Name
	Err  error
}

func (e *MoveError) Error() string { return fmt.Sprintf("table %s: %v", exact(e.Name), e.Err) }

func (e *MoveError) Unwrap() error { return e.Err }

// Catalog is safe for concurrent use. After an error other than ErrConflict and ErrRefused, the outcome of a call is
// unknown.
type Catalog interface {
	// Connect makes sure that the catalog admits Serac. It must have succeeded before any other call.
	Connect(ctx context.Context) error
	// Load returns an empty entry only if the catalog has shown that there is no such table.
	Load(ctx context.Context, name Name) (Entry, error)
	// Lookup is Load for a name that is about to be taken.
	// Any 404 counts as no table, since Create would fail otherwise.
	Lookup(ctx context.Context, name Name) (Entry, error)
	// Create adds the namespace too, if that is missing.
	Create(ctx context.Context, name Name, first Version) (Entry, error)
	// Commit makes the moves in one transaction if the catalog has those.
	// Otherwise an error may leave some of them made, and is a *MoveError.
	Commit(ctx context.Context, moves []Move) ([]Entry, error)
	// CanRename is false if the catalog has said that it does not offer that.
	CanRename() bool
	Rename(ctx context.Context, from, to Name) error
	// Drop leaves the files, and accepts a table that is gone.
	Drop(ctx context.Context, name Name) error
}

// Vendor is a catalog that chooses each table's folder, and hands out the credentials for it.
type Vendor interface {
	Credentials(ctx context.Context, name Name) (map[string]string, error)
}

// Connection is an open catalog.
type Connection struct {
	Catalog
	// Vendor is nil unless the URL asks for it.
	Vendor Vendor
	// Identity tells the catalog from others, and holds no secret.
	Identity string
}

// Open returns the catalog at an http, https or glue URL. It sends no request.
func Open(ctx context.Context, address string) (Connection, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Fragment != "" {
		// The error repeats the URL, which may hold a secret.
		return Connection{}, errors.New(
			"the catalog is not a valid URL; percent-encode the special characters of a secret")
	}
	options, err := parseOptions(parsed.RawQuery)
	switch {
	case err != nil:
		return Connection{}, err
	case parsed.Scheme == "glue":
		return openGlue(ctx, parsed, options)
	case (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != "":
		return openREST(ctx, parsed, options)
	default:
		return Connection{}, errors.New(
			"the catalog must be postgres://…, the http:// or https:// URL of an Iceberg REST catalog, or glue://")
	}
}

type options map[string]string

// parseOptions reads the query of a catalog's URL. It keeps a plus sign, which is common in secrets and would otherwise
// become a space.
func parseOptions(query string) (options, error) {
	values, err := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B"))
	if err != nil {
		return nil, errors.New("the catalog's URL has a stray % or ; in its query; percent-encode it")
	}
	parsed := options{}
	for name, given := range values {
		parsed[name] = strings.TrimSpace(given[0])
		if len(given) > 1 {
			return nil, errors.New("the catalog's URL gives an option twice")
		}
	}
	return parsed, nil
}

// allow fails if an option has none of these names. A name that ends in a dot is a prefix. The error leaves out the
// unknown name, which may be the tail of a secret that has an ampersand.
func (o options) allow(names ...string) error {
	for name := range maps.Keys(o) {
		if !slices.ContainsFunc(names, func(known string) bool {
			return name == known || strings.HasSuffix(known, ".") && strings.HasPrefix(name, known)
		}) {
			return fmt.Errorf("the catalog's URL has an unknown option; it takes %s", strings.Join(names, ", "))
		}
	}
	return nil
}

// oneByOne commits each move with a request of its own. It waits for all, so that none is under way after an error.
func oneByOne(moves []Move, commit func(Move) (Entry, error)) ([]Entry, error) {
	entries := make([]Entry, len(moves))
	group := task.NewGroup()
	group.SetLimit(concurrentRequests)
	for i, move := range moves {
		group.Go(func() (err error) {
			entries[i], err = commit(move)
			if err != nil {
				return &MoveError{move.Name, err}
			}
			return nil
		})
	}
	return entries, group.Wait()
}
