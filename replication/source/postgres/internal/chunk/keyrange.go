package chunk

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/rows"
)

// keyRange has the rows between two keys. Only the publisher compares those, so Serac need not know their order. The
// range outlasts a new file, since that moves no row to another key.
type keyRange struct {
	// Columns are the attribute numbers of the first columns of the key's index.
	Columns []int `json:"columns"`
	// Stamp changes if their values or their order may have.
	Stamp string `json:"stamp"`
	// After is left out, and UpTo is included. Each has the text of a value for each column, or is nil for no limit.
	After []string `json:"after,omitempty"`
	UpTo  []string `json:"up_to,omitempty"`
	// HasSpan is set if there is one column, an integer, and chunks tell of their limits.
	HasSpan bool `json:"span,omitempty"`
}

// ordering has some first columns of an index, all with the same operators.
type ordering []operand

func (order ordering) numbers() []int {
	var numbers []int
	for _, o := range order {
		numbers = append(numbers, o.Number)
	}
	return numbers
}

func (r *reader) orderOf(ctx context.Context, keys *keyRange) (ordering, error) {
	index, err := r.keyIndex(ctx)
	if err != nil {
		return nil, err
	}
	order := index.order[:min(len(keys.Columns), len(index.order))]
	if !slices.Equal(order.numbers(), keys.Columns) {
		return nil, source.ErrSnapshotOutdated
	}
	return order, nil
}

// keyStampQuery sums up the versions of some columns, and the labels of some enums.
const keyStampQuery = `SELECT left(encode(sha256(textsend(concat(
	(SELECT string_agg(xmin::text, ' ' ORDER BY attnum) FROM pg_attribute
		WHERE attrelid = %d AND attnum::oid = ANY (%s)),
	(SELECT json_agg(enumlabel ORDER BY oid) FROM pg_enum WHERE enumtypid = ANY (%s))))), 'hex'), 16)`

func (order ordering) stampQuery(table *fingerprint.Table) string {
	var numbers, types []uint32
	for _, o := range order {
		numbers = append(numbers, uint32(o.Number))
		types = append(types, o.Resolved.OID)
	}
	return fmt.Sprintf(keyStampQuery, table.OID, quote.OIDs(numbers), quote.OIDs(types))
}

// between returns the condition for a keyRange.
func (order ordering) between(after, upTo []string) string {
	var terms []string
	// A scan only stops at a limit's first column, so the columns in which both limits agree are taken out of them.
	for len(after) > 1 && len(upTo) > 1 && after[0] == upTo[0] {
		terms = append(terms, order[0].isAnyOf(after[:1]))
		order = order[1:]
		after = after[1:]
		upTo = upTo[1:]
	}
	if after != nil {
		terms = append(terms, order.compare(order[0].greater, after))
	}
	if upTo != nil {
		terms = append(terms, order.compare(order[0].atMost, upTo))
	}
	return allOf(terms...)
}

func (order ordering) compare(operator string, limit []string) string {
	var columns, values []string
	for i, o := range order {
		columns = append(columns, o.sql)
		values = append(values, o.literal(limit[i]))
	}
	return fmt.Sprintf("(%s) %s (%s)", strings.Join(columns, ", "), operator, strings.Join(values, ", "))
}

// cutQuery finds the key of a range's nth row, or else counts the rows. Its format arguments are the key's texts, its
// columns, the FROM clause, the order, and n - 1.
const cutQuery = `coalesce(
	(SELECT json_build_object('limit', ARRAY[%[1]s]) FROM (SELECT %[2]s %[3]s ORDER BY %[4]s OFFSET %[5]d LIMIT 1) nth),
	(SELECT json_build_object('rows', count(*)) %[3]s))`

func (order ordering) cutQuery(from string, rows int64) string {
	var texts, names, sorting []string
	for _, o := range order {
		texts = append(texts, "concat("+quote.Name(o.Name)+")")
		names = append(names, o.Name)
		sorting = append(sorting, o.sql+" USING "+o.less)
	}
	return fmt.Sprintf(cutQuery,
		strings.Join(texts, ", "), quote.Names(names), from, strings.Join(sorting, ", "), rows-1)
}

// cutKeys walks the index, since keys may be sparse in one place and dense in the next.
func (r *reader) cutKeys(ctx context.Context, s scope, count int64) (_ source.Chunk, rest source.Range, _ error) {
	order, err := r.orderOf(ctx, s.Keys)
	if err != nil {
		return source.Chunk{}, "", err
	}
	a, err := r.accessTo(ctx, s)
	if err != nil {
		return source.Chunk{}, "", err
	}
	a.lock = "SET LOCAL enable_sort = off; " + a.lock
	cut := struct {
		Limit []string
		Rows  int64
	}{Rows: count}
	if err := r.ask(ctx, a, &cut, order.cutQuery(rows.From(r.table.Now)+" WHERE "+a.condition, count)); err != nil {
		return source.Chunk{}, "", outdatedIfUnnamed(err)
	}
	head := *s.Keys
	isGreatest := head.HasSpan && slices.Equal(cut.Limit, []string{fmt.Sprint(math.MaxInt64)})
	if cut.Limit != nil && !slices.Equal(cut.Limit, head.UpTo) && !isGreatest {
		tail := head
		tail.After = cut.Limit
		head.UpTo = cut.Limit
		rest = scope{Regions: s.Regions, Keys: &tail}.encode()
	}
	chunk := source.Chunk{Range: scope{Regions: s.Regions, Keys: &head}.encode(), Rows: cut.Rows}
	if head.HasSpan {
		chunk.Span, err = head.span(r.table.Now)
	}
	return chunk, rest, err
}

func (k *keyRange) span(table *fingerprint.Table) (_ *source.Span, err error) {
	span := &source.Span{Column: table.Index(k.Columns[0]), Low: math.MinInt64, High: math.MaxInt64}
	if k.After != nil {
		span.Low, err = strconv.ParseInt(k.After[0], 10, 64)
		if err != nil {
			return nil, err
		}
		span.Low++
	}
	if k.UpTo != nil {
		span.High, err = strconv.ParseInt(k.UpTo[0], 10, 64)
	}
	return span, err
}
