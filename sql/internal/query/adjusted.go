package query

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"serac/iceberg"
	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/storage"
	"serac/sql/internal/query/internal/translate"
)

// Iceberg has no infinite date and no time 24:00, so a replica stores a stand-in, such as 9999-12-31. Applications
// use those same days for "never" and "always", so a stand-in alone proves nothing. A scan restores the source's value
// only in the rows for which the replica's side table has a record, found by the row's key. A record that names
// no key, as in a table without one, counts for all rows.

// standIn is a stored value that may stand for another.
type standIn struct {
	stored, restored int64
	// text is how the source prints the restored value.
	text string
}

var timestampStandIns = []standIn{
	{row.FirstMicros, datum.Infinity(datum.Timestamp, -1), "-infinity"},
	{row.LastMicros, datum.Infinity(datum.Timestamp, 1), "infinity"},
}

var standIns = map[row.Kind][]standIn{
	row.Date: {
		{row.FirstDay, datum.Infinity(datum.Date, -1), "-infinity"},
		{row.LastDay, datum.Infinity(datum.Date, 1), "infinity"},
	},
	row.Timestamp:   timestampStandIns,
	row.Timestamptz: timestampStandIns,
	row.Time:        {{row.LastTime, datum.Day, "24:00:00"}},
}

// mayContain reports whether the bounds of a column's files allow a value. Without bounds it returns unknown.
func (t *table) mayContain(c row.Column, value int64, unknown bool) bool {
	return t.stored.Heap != nil || slices.ContainsFunc(slices.Concat(t.data, t.local), func(file iceberg.File) bool {
		lowBound, highBound := file.Bounds(c)
		low, hasLow := lowBound.(int64)
		high, hasHigh := highBound.(int64)
		if !hasLow || !hasHigh {
			return unknown
		}
		return low <= value && value <= high
	})
}

// standInsOf returns those that a column may have.
func (t *table) standInsOf(c row.Column) []standIn {
	if t.stored.Adjustments == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(standIns[c.Type.Element().Kind]), func(s standIn) bool {
		return !t.mayContain(c, s.stored, true)
	})
}

// isFinite reports whether no value of a column is infinite. Only SQL stores infinity as it is, and always with bounds.
func (t *table) isFinite(c row.Column) bool {
	if t.members != nil {
		return !slices.ContainsFunc(t.members, func(member *table) bool {
			return slices.ContainsFunc(member.columns, func(own translate.Column) bool {
				return own.Name == c.Name && !own.Type.Finite
			})
		})
	}
	return t.stored.Iceberg != nil && len(t.standInsOf(c)) == 0 &&
		!slices.ContainsFunc(standIns[c.Type.Element().Kind], func(s standIn) bool {
			return t.mayContain(c, s.restored, false)
		})
}

// storedRanges widens the ranges on dates and times, so that they also hold for the stand-ins of their values.
func (t *table) storedRanges(names []string, ranges []scalar.Range) []scalar.Range {
	return scalar.Map(ranges, func(r scalar.Range) scalar.Range {
		if r.Branches != nil {
			r.Branches = scalar.Map(r.Branches, func(branch []scalar.Range) []scalar.Range {
				return t.storedRanges(names, branch)
			})
			return r
		}
		column := slices.Index(names, r.Column)
		// A row's address comes after the table's own columns.
		if column >= len(t.stored.Columns) {
			return r
		}
		for _, s := range standIns[t.stored.Columns[column].Type.Element().Kind] {
			r = s.widen(r)
		}
		return r
	})
}

// widen pulls in the near end of a range that lies beyond the stand-in, and opens the far end.
func (s standIn) widen(r scalar.Range) scalar.Range {
	near := &r.Low
	far := &r.High
	if s.restored < s.stored {
		near, far = far, near
	}
	isBeyond := func(end any) bool {
		value, isSet := end.(int64)
		return isSet && value != s.stored && value > s.stored == (s.restored > s.stored)
	}
	if isBeyond(*near) {
		*near = s.stored
	}
	if isBeyond(*far) {
		*far = nil
		r.Values = nil
	}
	return r
}

// scanRestored returns a query of a table's rows in which the stand-ins have the source's values again.
func (s *scanner) scanRestored(ctx context.Context, t *table, scan *translate.Scan) (string, error) {
	stored := *scan
	stored.Ranges = t.storedRanges(scan.Columns, scan.Ranges)
	var doubtful []int
	for i, c := range t.stored.Columns {
		if scan.Columns[i] != "" && len(t.standInsOf(c)) > 0 {
			doubtful = append(doubtful, i)
		}
	}
	if doubtful == nil {
		return s.scanStored(ctx, t, &stored)
	}
	records, key, err := s.scanRecords(ctx, t)
	if err != nil {
		return "", err
	}
	stored.Columns = slices.Clone(scan.Columns)
	var keyNames []string
	for _, i := range key {
		if stored.Columns[i] == "" {
			stored.Columns[i] = fmt.Sprintf(`"key%d"`, i)
		}
		keyNames = append(keyNames, stored.Columns[i])
	}
	rows, err := s.scanStored(ctx, t, &stored)
	values := scalar.Map(doubtful, func(i int) string {
		return t.restoredValue(t.stored.Columns[i], scan.Columns[i], keyHash(keyNames)) + " AS " + scan.Columns[i]
	})
	return fmt.Sprintf("WITH records AS MATERIALIZED (%s) SELECT * REPLACE (%s) FROM (%s)",
		records, strings.Join(values, ", "), rows), err
}

// keyHash stands for a key. Two keys with one hash could only turn a true stand-in beside an infinity into another.
func keyHash(values []string) string {
	return "hash(" + strings.Join(append(values, "true"), ", ") + ")"
}

// namesOf returns all names that a column has had, since a record has that of its time.
func (t *table) namesOf(c row.Column) []string {
	names := []string{c.Name}
	if t.stored.Iceberg != nil {
		names = append(names, t.stored.Iceberg.FieldNames(c.FieldID)...)
	}
	return names
}

// restoredValue returns the SQL for a column of the scan, given that for the hash of the row's key.
func (t *table) restoredValue(c row.Column, value, key string) string {
	known := slices.Concat(scalar.Map(t.stored.Columns, t.namesOf)...)
	// A record under a name that no column is known to have had may be of this one.
	ofColumn := fmt.Sprintf("(list_contains(%s, name) OR NOT list_contains(%s, name))",
		quoteList(t.namesOf(c)), quoteList(known))
	element := storage.ParquetType(c).Element()
	var tests, cases []string
	for i, s := range t.standInsOf(c) {
		// An array's record has the text of all elements.
		from := fmt.Sprintf(
			"FROM records WHERE %s AND (text = '%s' OR suffix(text, '}') AND regexp_matches(text, '[{,]%[2]s[,}]'))",
			ofColumn, s.text)
		tests = append(tests,
			fmt.Sprintf("(%s IN (SELECT key %s) OR EXISTS (SELECT true %[2]s AND key IS NULL))", key, from))
		cases = append(cases, fmt.Sprintf("WHEN $0 = %s AND $%d THEN %s",
			scalar.Literal(element, s.stored).SQL, i+1, scalar.Literal(element, s.restored).SQL))
	}
	choice := func(value string, tests []string) string {
		pairs := []string{"$0", value}
		for i, test := range tests {
			pairs = append(pairs, fmt.Sprint("$", i+1), test)
		}
		return strings.NewReplacer(pairs...).Replace("CASE " + strings.Join(cases, " ") + " ELSE $0 END")
	}
	if !c.Type.IsList() {
		return choice(value, tests)
	}
	// DuckDB allows no subquery inside a lambda.
	each := choice("e", []string{"recorded[1]", "recorded[2]"})
	return fmt.Sprintf("list_transform([[%s]], lambda recorded: list_transform(%s, lambda e: %s))[1]",
		strings.Join(tests, ", "), value, each)
}

// scanRecords returns a query of the side table, and the columns of the replica whose hash it has in key. That is
// NULL for a record that lacks one of them.
func (s *scanner) scanRecords(ctx context.Context, t *table) (sql string, key []int, err error) {
	side, err := t.stored.Adjustments(ctx)
	if err != nil {
		return "", nil, err
	}
	records := &table{stored: &Relation{Name: side.Name, Columns: side.Columns, Iceberg: side}}
	if records.data, records.deletes, err = side.Files(ctx); err != nil {
		return "", nil, err
	}
	if key, err = t.recordedKey(ctx, records); err != nil {
		return "", nil, t.fetchFailure(ctx, err)
	}
	var parts []string
	known := []string{"object IS NOT NULL"}
	for _, i := range key {
		c := t.stored.Columns[i]
		pointer := "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(c.Name)
		part := fmt.Sprintf("TRY_CAST(json_extract_string(object, %s) AS %s)",
			duck.Quote(pointer), duck.TypeName(storage.ParquetType(c)))
		parts = append(parts, part)
		known = append(known, part+" IS NOT NULL")
	}
	rows, err := s.scanStored(ctx, records, &translate.Scan{
		Table:   records,
		Columns: []string{`"object"`, `"name"`, `"text"`},
	})
	sql = fmt.Sprintf("SELECT CASE WHEN %s THEN %s END AS key, name, text FROM (%s)",
		strings.Join(known, " AND "), keyHash(parts), rows)
	return sql, key, err
}

// keyKinds are those that DuckDB reads back exactly from a record's key.
var keyKinds = []row.Kind{
	row.Boolean, row.Int, row.Long, row.Decimal, row.UUID, row.String, row.Date, row.Timestamp, row.Timestamptz,
}

// recordedKey returns the columns that records name their rows by. Not every key can be Iceberg's identifier fields,
// so without those it looks at a record.
func (t *table) recordedKey(ctx context.Context, records *table) (key []int, err error) {
	var named map[string]any
	if len(records.data) > 0 &&
		!slices.ContainsFunc(t.stored.Columns, func(c row.Column) bool { return c.Identifier }) {
		first := slices.Values([]int64{0})
		err = records.stored.Iceberg.Reader().Read(ctx, records.data[0], records.stored.Columns[:1], first,
			func(_ int64, r row.Row) error {
				if row.Cell(r).IsNull() {
					return nil
				}
				return json.Unmarshal(row.Cell(r).Value(), &named)
			})
	}
	for i, c := range t.stored.Columns {
		_, isNamed := named[c.Name]
		// A text in a column of the user's choice may be padded or spelled in another way than the source's.
		isConverted := c.Postgres.Declared && c.Type.Kind == row.String &&
			!storage.TypeOf(c).Is(datum.Text, datum.Varchar)
		if (isNamed || c.Identifier) && slices.Contains(keyKinds, c.Type.Kind) && !isConverted {
			key = append(key, i)
		}
	}
	return key, err
}
