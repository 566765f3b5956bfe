package chunk

import (
	"context"
	"fmt"
	"math"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/quote"
)

const (
	// cachedPages is the size up to which a table is cheap to read in any order. It is 128 MB of usual pages.
	cachedPages = 16 << 10
	// leastCorrelation is how closely the rows of a larger table must lie in the order of an index to be read by that.
	leastCorrelation = 0.8
	// mostRowsPerValue bounds the rows that no Span can part.
	mostRowsPerValue = 100_000
)

func (r *reader) Plan(ctx context.Context, purpose source.Purpose, regions []source.Region) (source.Extent, error) {
	found, err := r.survey(ctx, regions)
	if err != nil {
		return source.Extent{}, err
	}
	extent := source.Extent{Rows: found.rows()}
	canUsePages := found.HasCtid && r.streamShowsMoves()
	if purpose == source.ToCompare || !canUsePages {
		keys, err := r.planKeys(ctx, purpose, found, canUsePages)
		if err != nil {
			return source.Extent{}, err
		}
		if keys != nil {
			extent.Ranges = []source.Range{scope{Regions: regions, Keys: keys}.encode()}
			return extent, nil
		}
	}
	extent.NeedsSnapshot = !canUsePages
	if !found.HasCtid {
		extent.Ranges = []source.Range{scope{Regions: regions}.encode()}
		return extent, nil
	}
	for _, pages := range found.pageRanges() {
		extent.Ranges = append(extent.Ranges, scope{Regions: regions, Pages: pages}.encode())
	}
	return extent, nil
}

// streamShowsMoves reports whether every change that moves a row to another page is streamed.
func (r *reader) streamShowsMoves() bool {
	routes := r.table.Now.Routes
	return !r.config.LocalOnly && routes.Publishes(catalog.Update) && routes.Publishes(catalog.Delete) &&
		(!routes.HasRowFilter() || !routes.ArePartial())
}

// planKeys returns the range of all keys, or nil if there is no index for it, or if pages are better.
func (r *reader) planKeys(
	ctx context.Context, purpose source.Purpose, found *survey, canUsePages bool,
) (*keyRange, error) {
	index, err := r.keyIndex(ctx)
	if err != nil || len(index.order) == 0 {
		return nil, err
	}
	order := index.order
	hasSpan := purpose == source.ToCompare && order[0].isInteger()
	if hasSpan {
		hasSpan, err = r.suitsSpans(ctx, order[0], found)
		if err != nil {
			return nil, err
		}
	}
	if hasSpan {
		order = order[:1]
	} else if canUsePages {
		return nil, nil
	}
	keys := &keyRange{Columns: order.numbers(), HasSpan: hasSpan}
	err = r.pool.Query(ctx, &keys.Stamp, "SELECT to_json(("+order.stampQuery(r.table.Now)+"))")
	return keys, err
}

// statisticsQuery reads those of a column in a leaf, or else in the root, since the role may only see the latter.
const statisticsQuery = `SELECT json_build_object('correlation', correlation, 'commonest', most_common_freqs[1])
	FROM pg_stats JOIN pg_namespace n ON nspname = schemaname
	JOIN pg_class c ON relnamespace = n.oid AND relname = tablename
	WHERE c.oid IN (%d, %d) AND attname = %s AND inherited = (relkind = 'p') ORDER BY inherited LIMIT 1`

// suitsSpans reports whether the table is fast to read by the first column of its key, in chunks of any size.
func (r *reader) suitsSpans(ctx context.Context, first operand, found *survey) (bool, error) {
	isCached := found.pages() <= cachedPages
	hasRareValues := len(r.table.Now.Key) == 1 || found.rows() <= mostRowsPerValue
	if isCached && hasRareValues {
		return true, nil
	}
	var statistics *struct {
		Correlation float64
		// Commonest is the share of the rows that have the commonest value.
		Commonest float64
	}
	query := fmt.Sprintf(statisticsQuery, found.largestLeaf().OID, r.table.Now.OID, quote.Text(first.Name))
	if err := r.pool.Query(ctx, &statistics, query); err != nil {
		return false, err
	}
	// Such a key most often comes from a sequence.
	if statistics == nil {
		return hasRareValues, nil
	}
	hasRareValues = hasRareValues || statistics.Commonest*float64(found.rows()) <= mostRowsPerValue
	return hasRareValues && (isCached || math.Abs(statistics.Correlation) >= leastCorrelation), nil
}
