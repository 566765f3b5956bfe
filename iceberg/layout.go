package iceberg

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"serac/internal/pgerror"
	"serac/internal/row"
)

const (
	// maxTerms is as many as a key of partitions has in Postgres.
	maxTerms   = 32
	numericOID = 1700
)

// Layout says how a table's rows are divided into partitions, and how they are ordered in each.
type Layout struct{ PartitionBy, SortBy Terms }

// Term is a transform of one column.
type Term struct {
	Column    string
	Transform Transform
	// Size is the number of buckets, or the width to truncate to.
	Size int
	// These are for sorting.
	Descending, NullsFirst bool
}

// Terms are the parts of a partition spec or of a sort order.
type Terms []Term

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// String spells it as a user would.
func (t Term) String() string {
	text := t.Column
	if !plainName.MatchString(text) {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	if t.Transform.HasSize() {
		text = fmt.Sprintf("%d, %s", t.Size, text)
	}
	if t.Transform != Identity {
		text = fmt.Sprintf("%s(%s)", t.Transform, text)
	}
	if t.Descending {
		text += " DESC"
	}
	if t.NullsFirst != t.Descending {
		text += map[bool]string{true: " NULLS FIRST", false: " NULLS LAST"}[t.NullsFirst]
	}
	return text
}

func (terms Terms) String() string {
	var texts []string
	for _, t := range terms {
		texts = append(texts, t.String())
	}
	return strings.Join(texts, ", ")
}

// Layout is the one that new files get.
func (t *Table) Layout() (layout Layout) {
	current := t.metadata.PartitionSpec()
	for _, field := range current.Fields() {
		if term := t.termOn(field.SourceID(), field.Transform); term.Transform != void {
			layout.PartitionBy = append(layout.PartitionBy, term)
		}
	}
	for _, field := range t.metadata.SortOrder().Fields() {
		term := t.termOn(field.SourceID(), field.Transform)
		term.Descending, term.NullsFirst = field.Direction == table.SortDESC, field.NullOrder == table.NullsFirst
		if layout.SortBy = append(layout.SortBy, term); term.check(t.Columns) != nil {
			// An order is only advice, so one that Serac cannot follow is passed over.
			return Layout{PartitionBy: layout.PartitionBy}
		}
	}
	return layout
}

// termOn has no column if the table has lost it.
func (t *Table) termOn(fieldID int, transform spec.Transform) Term {
	term := termOf(transform)
	if i := slices.IndexFunc(t.Columns, func(c row.Column) bool { return c.FieldID == fieldID }); i >= 0 {
		term.Column = t.Columns[i].Name
	}
	return term
}

func columnNumber(columns []row.Column, name string) int {
	return slices.IndexFunc(columns, func(c row.Column) bool { return c.Name == name })
}

// check refuses a layout that a table with the columns cannot have.
func (l Layout) check(columns []row.Column) error {
	for which, terms := range []Terms{l.PartitionBy, l.SortBy} {
		if len(terms) > maxTerms {
			return pgerror.New(pgerror.TooManyColumns, "cannot partition or sort by more than %d terms", maxTerms)
		}
		for i, term := range terms {
			if err := term.check(columns); err != nil {
				return err
			}
			for _, earlier := range terms[:i] {
				same := earlier.Transform == term.Transform && earlier.Size == term.Size
				if earlier.Column == term.Column && (same || which == 0 && earlier.Transform.isOfTime() && term.Transform.isOfTime()) {
					return pgerror.New(pgerror.InvalidParameterValue, "%s is redundant beside %s", term, earlier).WithHint("Leave one of them out.")
				}
			}
		}
	}
	return nil
}

var transformKinds = map[Transform][]row.Kind{
	Year: {row.Date, row.Timestamp, row.Timestamptz}, Month: {row.Date, row.Timestamp, row.Timestamptz}, Day: {row.Date, row.Timestamp, row.Timestamptz},
	Hour:     {row.Timestamp, row.Timestamptz},
	Bucket:   {row.Int, row.Long, row.Decimal, row.Date, row.Time, row.Timestamp, row.Timestamptz, row.UUID, row.String, row.Binary},
	Truncate: {row.Int, row.Long, row.Decimal, row.String, row.Binary},
}

func (t Term) check(columns []row.Column) error {
	number := columnNumber(columns, t.Column)
	if number < 0 {
		report := pgerror.New(pgerror.UndefinedColumn, "column %q does not exist", t.Column)
		if i := slices.IndexFunc(columns, func(c row.Column) bool { return strings.EqualFold(c.Name, t.Column) }); i >= 0 {
			return report.WithHint("Write %s.", Term{Column: columns[i].Name, Transform: Identity})
		}
		return report.WithHint("Partition and sort by the table's own columns.")
	}
	switch stored := columns[number].Type; {
	case stored.IsNested():
		return pgerror.New(pgerror.DatatypeMismatch, "cannot partition or sort by column %q, which is an array", t.Column).WithHint("Choose another column.")
	case t.Transform != Identity && !slices.Contains(transformKinds[t.Transform], stored.Kind):
		return pgerror.New(pgerror.DatatypeMismatch, "%s does not apply to column %q, which is stored as %s", t.Transform, t.Column, stored).
			WithHint("It takes these of Iceberg's types: %s.", strings.Trim(strings.ReplaceAll(fmt.Sprint(transformKinds[t.Transform]), " ", ", "), "[]"))
	case t.Transform.HasSize() && (t.Size < 1 || t.Size > math.MaxInt32):
		return pgerror.New(pgerror.InvalidParameterValue, "the number in %s is out of range", t).WithHint("Give one from 1 to %d.", math.MaxInt32)
	case t.Transform == Truncate && stored.Kind == row.String && columns[number].Postgres.OID == numericOID:
		return pgerror.New(pgerror.DatatypeMismatch, "truncate does not apply to column %q, a numeric that is stored as text", t.Column).
			WithHint("Give it a precision of at most 38, or use bucket.")
	// The least value is rounded down, and must still fit the bytes that a manifest has for the type.
	case t.Transform == Truncate && stored.Kind == row.Decimal && float64(t.Size) > math.Pow10(stored.Precision)/4:
		return pgerror.New(pgerror.InvalidParameterValue, "the width in %s is too large for %s", t, stored).WithHint("Give at most %.0f.", math.Floor(math.Pow10(stored.Precision)/4))
	default:
		return nil
	}
}
