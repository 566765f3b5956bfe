package chunk

import (
	"context"
	"encoding/json"
	"fmt"

	"serac/replication/source"
)

// scope is a source.Range. It is stored in the catalog as JSON, whose tags must not change. It has no SQL, since names
// may change while it is stored.
type scope struct {
	Regions []source.Region `json:"regions,omitempty"`
	// At most one of Pages and Keys is set. With neither, the scope cannot be cut.
	Pages *pageRange `json:"pages,omitempty"`
	Keys  *keyRange  `json:"keys,omitempty"`
}

func (s scope) encode() source.Range {
	encoded, _ := json.Marshal(s) // all its types have a JSON form
	return source.Range(encoded)
}

func decodeScope(text source.Range) (scope, error) {
	var s scope
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return s, fmt.Errorf("the stored range of a table is damaged: %w", err)
	}
	return s, nil
}

func (r *reader) accessTo(ctx context.Context, s scope) (access, error) {
	inRegions, err := regionsCondition(r.table.Now, s.Regions)
	if err != nil {
		return access{}, err
	}
	switch {
	case s.Pages != nil:
		return s.Pages.access(r.table.Now, inRegions), nil
	case s.Keys != nil:
		order, err := r.orderOf(ctx, s.Keys)
		if err != nil {
			return access{}, err
		}
		a := r.where(byIndex, allOf(order.between(s.Keys.After, s.Keys.UpTo), inRegions))
		a.stamp = order.stampQuery(r.table.Now)
		a.planned = s.Keys.Stamp
		return a, nil
	default:
		return r.where("", allOf(inRegions)), nil
	}
}

func (r *reader) Cut(ctx context.Context, from source.Range, rows int64) (source.Chunk, source.Range, error) {
	s, err := decodeScope(from)
	if err != nil {
		return source.Chunk{}, "", err
	}
	rows = max(rows, 1)
	switch {
	case s.Pages != nil:
		chunk, rest := cutPages(s, rows)
		return chunk, rest, nil
	case s.Keys != nil:
		return r.cutKeys(ctx, s, rows)
	default:
		return source.Chunk{Range: from, Rows: rows}, "", nil
	}
}
