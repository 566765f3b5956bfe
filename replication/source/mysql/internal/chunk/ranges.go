package chunk

import (
	"encoding/json"
	"fmt"
	"strings"

	"serac/replication/source"
)

// keyRange is a source.Range, which is stored as this JSON.
type keyRange struct {
	// Order is the one that the bounds are in.
	Order string `json:"order"`
	// After is not included, and UpTo is. Either is nil for no limit.
	After bound `json:"after,omitempty"`
	UpTo  bound `json:"up_to,omitempty"`
	// Regions narrow the range, if there are any.
	Regions []source.Region `json:"regions,omitempty"`

	// Spans is set if its chunks have a source.Span. Its bounds then have only one part.
	Spans bool `json:"spans,omitempty"`
	// Stride is about how far the keys are apart, if they are dense integers. Otherwise it is 0.
	Stride int64 `json:"stride,omitempty"`
	// End is where the table was last found to end, in a range without UpTo. Cuts that reach it look for the end again,
	// but only Laps times, so that they catch up with a table that grows.
	End  bound `json:"end,omitempty"`
	Laps int   `json:"laps,omitempty"`
	// Budget does the same for an index of prefixes, whose end cannot be looked up. It is the rows that may still be
	// cut off before the rest is one chunk.
	Budget int64 `json:"budget,omitempty"`
}

func parseRange(text source.Range) (k keyRange, _ error) {
	if err := json.Unmarshal([]byte(text), &k); err != nil {
		return k, fmt.Errorf("a stored range of a table's key is damaged: %w", err)
	}
	return k, nil
}

func (k keyRange) text() source.Range {
	encoded, _ := json.Marshal(k) // it has nothing that JSON lacks
	return source.Range(encoded)
}

// clauses returns the FROM and the WHERE for the rows of a range.
func (d *definition) clauses(k keyRange) (string, error) {
	conditions := []string{"TRUE"}
	for i, b := range []bound{k.After, k.UpTo} {
		if b == nil {
			continue
		}
		condition, err := d.orderOf(k).beyond(b, i == 0)
		if err != nil {
			return "", err
		}
		conditions = append(conditions, condition)
	}
	if len(k.Regions) > 0 {
		condition, err := d.inRegions(k.Regions)
		if err != nil {
			return "", err
		}
		conditions = append(conditions, condition)
	}
	return d.from() + d.index + " WHERE " + strings.Join(conditions, " AND "), nil
}
