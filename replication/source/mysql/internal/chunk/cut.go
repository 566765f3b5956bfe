package chunk

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
)

const (
	// Integer keys are dense if they are on average less than maxStride+1 apart. However they are spread, a chunk then
	// has at most maxStride times the rows that were asked for.
	maxStride = 3
	// compareLaps is the first keyRange.Laps.
	compareLaps = 3
	// The first keyRange.Budget allows for a poor estimate.
	budgetPerRow = 4
	leastBudget  = 10_000_000
	// maxSpanRows is the most rows that may share the key's first value, which a span cannot divide.
	maxSpanRows = 500_000
)

// Plan ends a copy at the last key that there is now, since the stream has every row beyond it. A comparison has no
// such end, or the replica would seem to have rows too many.
func (r *reader) Plan(
	ctx context.Context, purpose source.Purpose, regions []source.Region,
) (extent source.Extent, _ error) {
	err := r.withTable(ctx, func(ctx context.Context, t *lockedTable) error {
		size, err := catalog.ReadSize(ctx, r.plan.Start.Server, t.conn, t.Name)
		if err != nil {
			return err
		}
		if len(regions) == 0 {
			extent.Rows = size.Rows
		}
		whole := keyRange{Order: t.order.String(), Regions: regions}
		if len(t.order) == 0 || t.order[0].prefixed {
			whole.Budget = max(budgetPerRow*size.Rows, leastBudget)
			extent.Ranges = []source.Range{whole.text()}
			return nil
		}
		if purpose == source.ToCompare {
			if whole.Spans, err = t.hasSpans(ctx); err != nil {
				return err
			}
		}
		last, err := t.lastKey(ctx, whole)
		if err != nil {
			return err
		}
		if whole.Stride, err = t.stride(ctx, last, size.Rows); err != nil {
			return err
		}
		switch {
		case purpose == source.ToCompare:
			whole.End = last
			whole.Laps = compareLaps
		case last == nil:
			return nil
		default:
			whole.UpTo = last
		}
		extent.Ranges = []source.Range{whole.text()}
		return nil
	})
	return extent, err
}

// hasSpans reports whether the key starts with an Int or a Long. It looks at the rows of the first and the last such
// value, in case there are only a few, as of a tenant's number.
func (t *lockedTable) hasSpans(ctx context.Context) (bool, error) {
	first := t.order[0]
	if kind := first.Type.Stored().Kind; kind != row.Int && kind != row.Long {
		return false, nil
	}
	if len(t.Key) == 1 {
		return true, nil
	}
	for _, end := range []string{"min", "max"} {
		const crowded = "SELECT 1 %s%s WHERE %s = (SELECT %s(%[3]s) %[1]s) LIMIT 1 OFFSET %[5]d"
		found, err := t.conn.Query(ctx, fmt.Sprintf(crowded, t.from(), t.index, first.quoted(), end, maxSpanRows))
		if err != nil || len(found) > 0 {
			return false, err
		}
	}
	return true, nil
}

// stride returns keyRange.Stride for a table of about so many rows.
func (t *lockedTable) stride(ctx context.Context, last bound, rows int64) (int64, error) {
	if len(t.Key) > 1 || !t.order[0].Type.IsInteger() || last == nil || rows <= 0 {
		return 0, nil
	}
	first, err := t.keyAt(ctx, keyRange{}, 0)
	if first == nil {
		return 0, err
	}
	stride := new(big.Int).Sub(last.integer(), first.integer())
	stride.Div(stride, big.NewInt(rows))
	if stride.Cmp(big.NewInt(maxStride)) > 0 {
		return 0, nil
	}
	return max(stride.Int64(), 1), nil
}

func (r *reader) Cut(
	ctx context.Context, from source.Range, rows int64,
) (chunk source.Chunk, rest source.Range, _ error) {
	rows = max(rows, 1)
	err := r.withRange(ctx, from, func(ctx context.Context, t *lockedTable, whole keyRange) error {
		end, err := t.findCut(ctx, &whole, rows)
		if err != nil {
			return err
		}
		taken := whole
		if end != nil && !end.equals(whole.UpTo) && (!whole.Spans || end.int64() < math.MaxInt64) {
			taken.UpTo = end
			taken.End = nil
			taken.Laps = 0
			whole.After = end
			rest = whole.text()
		}
		chunk = source.Chunk{Range: taken.text(), Rows: rows}
		if taken.Spans {
			chunk.Span = taken.span(slices.Index(r.table.Shape.ColumnIDs, t.order[0].id))
		}
		return nil
	})
	return chunk, rest, err
}

// findCut returns the key that is about so many rows into a range, or nil if the range has no more than those.
func (t *lockedTable) findCut(ctx context.Context, whole *keyRange, rows int64) (bound, error) {
	if len(t.order) == 0 {
		return nil, nil
	}
	if t.order[0].prefixed && whole.UpTo == nil {
		whole.Budget -= rows
		if whole.Budget < 0 {
			return nil, nil
		}
	}
	for {
		searched := *whole
		if whole.End != nil {
			searched.UpTo = whole.End
		}
		end, err := t.keyAfter(ctx, searched, rows)
		if end != nil || err != nil || whole.Laps == 0 {
			return end, err
		}
		last, err := t.lastKey(ctx, *whole)
		if err != nil || last == nil || last.equals(whole.End) {
			return nil, err
		}
		whole.End = last
		whole.Laps--
	}
}

// keyAfter counts the rows off, unless their keys are dense. Then it only looks for the first, to pass over any gap.
func (t *lockedTable) keyAfter(ctx context.Context, within keyRange, rows int64) (bound, error) {
	if within.Stride == 0 || within.UpTo == nil {
		return t.keyAt(ctx, within, rows-1)
	}
	first, err := t.keyAt(ctx, within, 0)
	if first == nil {
		return nil, err
	}
	end := new(big.Int).Mul(big.NewInt(rows-1), big.NewInt(within.Stride))
	if end.Add(end, first.integer()).Cmp(within.UpTo.integer()) >= 0 {
		return nil, nil
	}
	return bound{end.Append(nil, 10)}, nil
}

// keyAt returns the key of the row that follows so many others in a range, or nil. On an index of prefixes the row is
// only near to that one, and any row of the range will do.
func (t *lockedTable) keyAt(ctx context.Context, within keyRange, skipped int64) (bound, error) {
	clauses, err := t.clauses(within)
	if err != nil {
		return nil, err
	}
	parts := t.orderOf(within)
	return parts.queryBound(ctx, t.conn, fmt.Sprintf("%s%s LIMIT 1 OFFSET %d", clauses, parts.sorting(false), skipped))
}

// lastKey returns the table's last key as a bound for a range, or nil if the table is empty.
func (t *lockedTable) lastKey(ctx context.Context, of keyRange) (bound, error) {
	parts := t.orderOf(of)
	return parts.queryBound(ctx, t.conn, t.from()+t.index+parts.sorting(true)+" LIMIT 1")
}

// queryBound returns the key of a query's only row, or nil.
func (o order) queryBound(ctx context.Context, conn *client.Conn, clauses string) (found bound, _ error) {
	var texts []string
	for _, p := range o {
		texts = append(texts, p.Type.Text(p.quoted()))
	}
	err := conn.EachStrings(ctx, "SELECT "+strings.Join(texts, ", ")+" "+clauses, len(o), func(values [][]byte) error {
		for _, value := range values {
			found = append(found, bytes.Clone(value))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (k keyRange) span(column int) *source.Span {
	span := &source.Span{Column: column, Low: math.MinInt64, High: math.MaxInt64}
	if k.After != nil {
		span.Low = k.After.int64() + 1
	}
	if k.UpTo != nil {
		span.High = k.UpTo.int64()
	}
	return span
}

func (b bound) equals(other bound) bool { return slices.EqualFunc(b, other, bytes.Equal) }

func (b bound) int64() int64 { return client.Number(string(b[0])) }

// integer reads the first value, which may be beyond int64.
func (b bound) integer() *big.Int {
	number := new(big.Int)
	number.SetString(string(b[0]), 10)
	return number
}
