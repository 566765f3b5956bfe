package builtin

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// find also knows the functions that read the system catalogs.
func find(b *scalar.Builder, name string) *function {
	if f := functions[name]; f != nil {
		return f
	}
	reader := b.Catalog(name)
	if reader == nil {
		return nil
	}
	found := catalog{}
	found.add(name+strings.ReplaceAll(reader.Signatures, "; ", "; "+name), func(c call) scalar.Expr {
		count := len(c.args)
		if reader.Volatile {
			c = c.with(append(slices.Clone(c.args), volatile)...)
		}
		return c.computedWithNulls(func(args []any) (any, error) {
			if len(args) > 0 && args[0] == nil {
				return nil, nil
			}
			return reader.Call(args[:count])
		})
	})
	return found[name]
}

// HasEffect reports whether a call of a function does more than give a value.
func HasEffect(b *scalar.Builder, name string) bool {
	if functions[name] != nil {
		return false
	}
	reader := b.Catalog(name)
	return reader != nil && reader.HasEffect
}

// pairTypes has the type of x in each kind of row that _pg_expandarray gives.
var pairTypes = map[string]datum.Type{"record of int2": datum.Int2, "record of int4": datum.Int4, "record of oid": datum.OID}

// expandArray pairs each element x with its place n. Drivers use it on the columns of keys.
func expandArray(c call) scalar.Expr {
	for name, element := range pairTypes {
		if c.args[0].Type.Element().Is(element) {
			c.result = datum.Type{OID: pgtype.RecordOID, Opaque: name, Array: true, Modifier: -1}
		}
	}
	return c.computed(pure1(func(elements []any) (pairs []any) {
		for i, x := range elements {
			pairs = append(pairs, fmt.Sprintf("(%s,%d)", datum.Format(datum.Int8, x, nil), i+1))
		}
		return pairs
	}))
}

// Field is (row).name, for the rows of _pg_expandarray, and of json_each and its kin.
func Field(b *scalar.Builder, row scalar.Expr, name string) scalar.Expr {
	if value, isMember := memberValueType(row.Type); isMember {
		return memberField(b, row, name, value)
	}
	x, isPair := pairTypes[row.Type.Opaque]
	if !isPair || name != "x" && name != "n" {
		scalar.Refuse("taking a part of a value of type %s", row.Type)
	}
	if name == "n" {
		return b.SQL(datum.Int4, "CAST(split_part(trim($1, '()'), ',', 2) AS INTEGER)", row)
	}
	return scalar.Stored(b.SQL(x, "nullif(split_part(trim($1, '()'), ',', 1), '')", row).SQL, x)
}

// prettySize takes the first unit in which the number is under 10,240.
func prettySize(size int64) string {
	const limit = 10 << 10
	if -limit < size && size < limit {
		return fmt.Sprint(size, " bytes")
	}
	units, halves := []string{"kB", "MB", "GB", "TB", "PB"}, size/512
	for ; len(units) > 1 && max(halves, -halves) >= 2*limit-1; halves /= 1024 {
		units = units[1:]
	}
	return fmt.Sprint((halves+max(-1, min(halves, 1)))/2, " ", units[0])
}

var void = datum.Type{OID: datum.VoidOID, Opaque: "void", Modifier: -1}

func sleep(c call) scalar.Expr {
	const century = 100 * 365 * 86400
	return c.returning(void).with(c.args[0], volatile).computed(pure1(func(seconds float64) string {
		select {
		case <-time.After(time.Duration(min(seconds, century) * float64(time.Second))):
		case <-c.Functions.Done():
		}
		return ""
	}))
}

// encodings are numbered as in Postgres, up to the one that Serac has.
var encodings = []string{"SQL_ASCII", "EUC_JP", "EUC_CN", "EUC_KR", "EUC_TW", "EUC_JIS_2004", "UTF8"}

func constant(value any) implementation {
	return func(c call) scalar.Expr { return scalar.Literal(c.result, value) }
}

// typeOf leaves out the schema of a source's type where the search path finds it.
func typeOf(c call) scalar.Expr {
	name := c.Lineage.DeclaredType(c.args[0])
	if strings.Contains(name, ".") {
		shown, err := c.Catalog("to_regtype").Call([]any{name})
		if shown != nil && err == nil {
			return scalar.Literal(c.result, shown)
		}
	}
	return scalar.Literal(c.result, name)
}

func collationFor(c call) scalar.Expr {
	switch t := c.args[0].Type; {
	case !t.IsCollatable():
		scalar.Failf(pgerror.DatatypeMismatch, "collations are not supported by type %s", t)
	case t.Collation != nil && t.Collation.Derivation == datum.Conflicting:
		return scalar.Literal(c.result, nil)
	case t.Collation != nil && t.Collation.Name != "":
		return scalar.Text(QuoteName(t.Collation.Name))
	}
	return scalar.Text(`"default"`)
}

func systemFunctions(c catalog) {
	c.add("pg_typeof(any) regtype", typeOf)
	c.add("pg_collation_for(any) text", collationFor)
	c.add("pg_size_pretty(int8) text", computed(pure1(prettySize)))
	c.add("pg_size_pretty(numeric) text", func(c call) scalar.Expr { return c.with(c.Coerce(c.args[0], datum.Int8)).computed(pure1(prettySize)) })
	c.add("pg_sleep(float8) any", sleep)
	// Pools call it between clients. No advisory lock can have been taken.
	c.add("pg_advisory_unlock_all() any", func(call) scalar.Expr { return scalar.Literal(void, "") })
	c.add("pg_char_to_encoding(name) int4", computed(pure1(func(name string) int64 { return int64(slices.Index(encodings, strings.ToUpper(name))) })))
	c.add("getdatabaseencoding pg_client_encoding() name", constant("UTF8"))
	c.add("pg_encoding_to_char(int4) name", computed(pure1(func(code int64) string { return append(encodings[min(uint64(code), uint64(len(encodings))):], "")[0] })))
	// The catalogs hold expressions as SQL.
	c.add("pg_get_expr(text,oid) text; pg_get_expr(text,oid,bool) text", identity)
	c.define(SetReturning, forTypes("int2 int4 oid", "_pg_expandarray(X[]) any"), expandArray)

	// Serac has no comments on these, and no sequences, partitions, rules, triggers, statistics, publications or functions of the user's.
	c.add("shobj_description(oid,name) text; col_description(oid,int4) text; "+
		"pg_get_serial_sequence(text,text) text; pg_get_ruledef pg_get_triggerdef(oid,bool) text; pg_get_ruledef pg_get_triggerdef "+
		"pg_get_partkeydef pg_get_partition_constraintdef pg_get_statisticsobjdef_columns pg_get_function_result pg_get_function_arguments "+
		"pg_get_function_identity_arguments pg_get_function_sqlbody(oid) text", constant(nil))
	c.define(SetReturning, "pg_partition_ancestors(regclass) regclass[]", constant([]any{}))
	c.add("pg_relation_is_publishable(regclass) bool", constant(false))
	c.add("pg_tablespace_location(oid) text", constant(""))
	c.add("pg_function_is_visible pg_collation_is_visible pg_opclass_is_visible pg_statistics_obj_is_visible(oid) bool", constant(true))
	// Every role may use all types and functions, and there is no sequence to refuse.
	c.add("has_type_privilege has_function_privilege has_sequence_privilege(any,any...) bool", computed(func([]any) (any, error) { return true, nil }))
}
