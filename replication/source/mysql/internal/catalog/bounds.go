package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/statement"
)

// Scope is the rows that a partition can have, in terms of one column.
type Scope struct {
	// A row is in it if it meets any of the Conditions.
	Conditions []source.Condition
	// Where says the same in SQL. It is only set for a range.
	Where string
}

// earliestDay is TO_DAYS('1000-01-01').
const earliestDay = 365243

// rangeFunctions are the functions that rise with a column of certain types. Each has its inverse, which gives the
// least value for which it reaches a number.
var rangeFunctions = map[string]struct {
	types   []string
	inverse func(int64) time.Time
}{
	"to_days": {[]string{"date", "datetime"}, func(days int64) time.Time {
		return time.Date(1000, time.January, 1+int(days-earliestDay), 0, 0, 0, 0, time.UTC)
	}},
	"year": {[]string{"date", "datetime"}, func(year int64) time.Time {
		return time.Date(int(year), time.January, 1, 0, 0, 0, 0, time.UTC)
	}},
	"unix_timestamp": {[]string{"timestamp"}, func(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }},
}

// partitionKey is the one column that a table is partitioned by.
type partitionKey struct {
	Column
	id int
	// inverse is nil if it is partitioned by the plain column.
	inverse func(int64) time.Time
}

// partitionKey only finds columns whose values are equal and in order just as their cells are.
func (f *Fingerprint) partitionKey() (_ partitionKey, found bool) {
	expression := f.Partitioning.Expression
	for i, c := range f.Columns {
		key := partitionKey{Column: c, id: f.ColumnIDs[i]}
		if c.Virtual {
			continue
		}
		quoted := client.QuoteName(c.Name)
		if expression == quoted {
			return key, c.Type.IsInteger() || c.Type.Name == "date" || c.Type.Name == "datetime"
		}
		name, isCall := strings.CutSuffix(expression, "("+quoted+")")
		if function := rangeFunctions[name]; isCall && slices.Contains(function.types, c.Type.Name) {
			key.inverse = function.inverse
			return key, f.Partitioning.Method == "RANGE"
		}
	}
	return partitionKey{}, false
}

// MayHideDates reports whether the replica may have NULL in a column for a date that does not exist, whichever
// partition has that.
func (f *Fingerprint) MayHideDates(id int) bool { return f.Adjusted && f.Column(id).Type.HasDate() }

// Scope returns that of one of some partitions, which divide the table by the fingerprint's method and expression.
// It reports false if that cannot be said of the replica's cells.
func (f *Fingerprint) Scope(partitions []Partition, number int) (_ Scope, known bool) {
	key, found := f.partitionKey()
	switch method := strings.TrimSuffix(f.Partitioning.Method, " COLUMNS"); {
	case found && method == "RANGE":
		return key.rangeScope(partitions, number)
	case found && method == "LIST":
		// MariaDB's DEFAULT partition may have any values.
		if slices.ContainsFunc(partitions, func(p Partition) bool { return p.Bound == "DEFAULT" }) {
			return Scope{}, false
		}
		return key.listScope(partitions[number])
	default:
		return Scope{}, false
	}
}

func (k partitionKey) nullCondition() source.Condition {
	return source.Condition{Column: k.id, In: []row.Cell{row.Cell(row.Row{}.AppendNull())}}
}

func (k partitionKey) listScope(partition Partition) (_ Scope, known bool) {
	values, hasNull := statement.Literals(partition.Bound)
	listed := source.Condition{Column: k.id}
	if hasNull {
		listed = k.nullCondition()
	}
	for _, value := range values {
		cell := k.Type.Constant(value)
		if cell == nil {
			return Scope{}, false
		}
		listed.In = append(listed.In, cell)
	}
	return Scope{Conditions: []source.Condition{listed}}, true
}

func (k partitionKey) rangeScope(partitions []Partition, number int) (_ Scope, known bool) {
	name := client.QuoteName(k.Name)
	between := source.Condition{Column: k.id}
	where := name + " IS NOT NULL"
	var sql string
	if number > 0 {
		if between.From, sql = k.limit(partitions[number-1].Bound); between.From == nil {
			return Scope{}, false
		}
		where += fmt.Sprintf(" AND %s >= %s", name, sql)
	}
	if bound := partitions[number].Bound; bound != "MAXVALUE" {
		if between.To, sql = k.limit(bound); between.To == nil {
			return Scope{}, false
		}
		where += fmt.Sprintf(" AND %s < %s", name, sql)
	}
	scope := Scope{Conditions: []source.Condition{between}, Where: where}
	// NULL is less than any value.
	if number == 0 && k.Nullable {
		scope.Conditions = append(scope.Conditions, k.nullCondition())
		scope.Where += " OR " + name + " IS NULL"
	}
	return scope, true
}

// limit returns a range's bound as a value of the column, or nil. Its SQL is for a session in UTC.
func (k partitionKey) limit(bound string) (_ row.Cell, sql string) {
	values, hasNull := statement.Literals(bound)
	if hasNull || len(values) != 1 {
		return nil, ""
	}
	value := values[0]
	of := k.Type
	if k.inverse != nil {
		number, err := strconv.ParseInt(value.Text, 10, 33)
		if err != nil {
			return nil, ""
		}
		form := time.DateOnly
		if of.Name == "timestamp" {
			of = convert.Type{Name: "datetime"} // which has the same cells
			form = time.DateTime
		}
		value = statement.Constant{Form: statement.String, Text: k.inverse(number).Format(form)}
	}
	if value.Form == statement.Number {
		return of.Constant(value), value.Text
	}
	return of.Constant(value), client.QuoteText(value.Text)
}
