package chunk

import (
	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/row"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/digest"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/quote"
)

// operand is a column in a condition.
type operand struct {
	fingerprint.Column
	codec convert.Codec
	sql   string
	// cast follows a literal. It is "" if Postgres is to infer the type.
	cast string
	// hasArrays is set if there are arrays of its values.
	hasArrays bool
	operators
}

// operators are SQL for those of an ordering.
type operators struct{ less, atMost, equal, greater string }

var usualOperators = operators{less: "<", atMost: "<=", equal: "=", greater: ">"}

// newOperand compares a column by its type's operators if those are sure to be found, and otherwise as text.
func newOperand(c fingerprint.Column) operand {
	o := operand{
		Column:    c,
		codec:     convert.New(c.Resolved, nil),
		sql:       quote.Name(c.Name),
		hasArrays: !c.Resolved.List,
		operators: usualOperators,
	}
	switch c.Resolved.OID {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.NameOID, pgtype.NumericOID:
		return o
	}
	// A domain over an enum has no operators of its own.
	isEnum := c.Resolved.Enum && c.Type == c.Resolved.OID
	if isEnum || o.codec.Type.Element().Kind != row.String {
		return o
	}
	return o.asText()
}

// asText compares the bytes of a column of strings, or of lists of them.
func (o operand) asText() operand {
	o.sql = digest.Text(o.Column) + ` COLLATE "C"`
	o.cast = ""
	o.hasArrays = true
	o.operators = usualOperators
	return o
}

func (o operand) isInteger() bool {
	oid := o.Resolved.OID
	return !o.Resolved.List && (oid == pgtype.Int2OID || oid == pgtype.Int4OID || oid == pgtype.Int8OID)
}

func (o operand) format(cell row.Cell) string { return string(o.codec.Format(nil, cell.Value())) }

func (o operand) literal(text string) string { return quote.Text(text) + o.cast }

// isAnyOf returns the condition that the column has one of some values.
func (o operand) isAnyOf(texts []string) string {
	if len(texts) < 2 || !o.hasArrays {
		var terms []string
		for _, text := range texts {
			terms = append(terms, o.sql+" "+o.equal+" "+o.literal(text))
		}
		return anyOf(terms...)
	}
	array := []byte{'{'}
	for _, text := range texts {
		array = append(convert.AppendElement(array, []byte(text), ','), ',')
	}
	array[len(array)-1] = '}'
	literal := o.literal(string(array))
	if o.cast != "" {
		literal += "[]"
	}
	return o.sql + " " + o.equal + " ANY (" + literal + ")"
}
