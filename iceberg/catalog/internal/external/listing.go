package external

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
)

// maxPages bounds a listing.
const maxPages = 10_000

// listing is a page of tables or of namespaces.
type listing struct {
	Identifiers   []struct{ Name string }
	Namespaces    [][]string
	NextPageToken string `json:"next-page-token"`
}

// isAbsent reports whether the catalog's listings prove that it has no such table.
func (r *rest) isAbsent(ctx context.Context, name Name) (bool, error) {
	listed, err := r.lists(ctx, r.tables(name.Namespace), func(page listing) bool {
		return slices.ContainsFunc(page.Identifiers, func(table struct{ Name string }) bool {
			return table.Name == name.Table
		})
	})
	if errors.Is(err, errNotFound) {
		return true, nil
	}
	if errors.Is(err, errOtherNotFound) {
		listed, err = r.lists(ctx, r.root+"/namespaces", func(page listing) bool {
			return slices.ContainsFunc(page.Namespaces, func(levels []string) bool {
				return slices.Equal(levels, []string{name.Namespace})
			})
		})
	}
	return err == nil && !listed, err
}

// lists reports whether some page of a listing has what is wanted.
func (r *rest) lists(ctx context.Context, address string, has func(listing) bool) (bool, error) {
	query := ""
	for range maxPages {
		var page listing
		if err := r.call(ctx, http.MethodGet, address+query, nil, nil, &page); err != nil {
			return false, err
		}
		if has(page) {
			return true, nil
		}
		if page.NextPageToken == "" {
			return false, nil
		}
		query = "?pageToken=" + url.QueryEscape(page.NextPageToken)
	}
	return false, fmt.Errorf("%w to end a listing within %d pages", ErrRefused, maxPages)
}
