package builtin

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// prettySize formats a number of bytes in the first unit in which it is under 10,240.
func prettySize(size int64) string {
	const limit = 10 << 10
	if -limit < size && size < limit {
		return fmt.Sprint(size, " bytes")
	}
	units := []string{"kB", "MB", "GB", "TB", "PB"}
	halves := size / 512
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

// typeOf returns the name of its argument's type. It leaves out the schema of a source's type if the search path finds
// the type.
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
	c.add("pg_size_pretty(numeric) text", func(c call) scalar.Expr {
		return c.with(c.Coerce(c.args[0], datum.Int8)).computed(pure1(prettySize))
	})
	c.add("pg_sleep(float8) any", sleep)
	// Pools call it between clients. No advisory lock can have been taken.
	c.add("pg_advisory_unlock_all() any", func(call) scalar.Expr { return scalar.Literal(void, "") })
	c.add("pg_char_to_encoding(name) int4",
		computed(pure1(func(name string) int64 { return int64(slices.Index(encodings, strings.ToUpper(name))) })))
	c.add("getdatabaseencoding pg_client_encoding() name", constant("UTF8"))
	c.add("pg_encoding_to_char(int4) name",
		computed(pure1(func(code int64) string {
			return append(encodings[min(uint64(code), uint64(len(encodings))):], "")[0]
		})))
	// The catalogs hold expressions as SQL.
	c.add("pg_get_expr(text,oid) text; pg_get_expr(text,oid,bool) text", identity)
	c.define(SetReturning, forTypes("int2 int4 oid", "_pg_expandarray(X[]) any"), expandArray)

	// Serac has no comments on these, and no sequences, partitions, rules, triggers, statistics, publications or
	// functions of the user's.
	c.add("shobj_description(oid,name) text; col_description(oid,int4) text", constant(nil))
	c.add("pg_get_serial_sequence(text,text) text; pg_get_ruledef pg_get_triggerdef(oid,bool) text", constant(nil))
	c.add("pg_get_ruledef pg_get_triggerdef pg_get_partkeydef pg_get_partition_constraintdef "+
		"pg_get_statisticsobjdef_columns pg_get_function_result pg_get_function_arguments "+
		"pg_get_function_identity_arguments pg_get_function_sqlbody(oid) text", constant(nil))
	c.define(SetReturning, "pg_partition_ancestors(regclass) regclass[]", constant([]any{}))
	c.add("pg_relation_is_publishable(regclass) bool", constant(false))
	c.add("pg_tablespace_location(oid) text", constant(""))
	c.add("pg_function_is_visible pg_collation_is_visible pg_opclass_is_visible pg_statistics_obj_is_visible(oid) bool",
		constant(true))
	// Every role may use all types and functions, and there is no sequence to refuse.
	c.add("has_type_privilege has_function_privilege has_sequence_privilege(any,any...) bool",
		computed(func([]any) (any, error) { return true, nil }))
}

// setting returns a constant with the value of a setting, or NULL.
func setting(name string) implementation {
	return func(c call) scalar.Expr {
		if value, found := c.Setting(name); found && value != "" {
			return c.Coerce(scalar.Literal(datum.Unknown, value), c.result)
		}
		return scalar.Literal(c.result, nil)
	}
}

// currentSetting reads the session now, since DuckDB's threads must not.
func currentSetting(c call) scalar.Expr {
	if !c.args[0].Constant || !c.args[1].Constant {
		return c.refusedWhenRun("current_setting with arguments that vary")
	}
	value, found := c.Setting(strings.ToLower(as[string](c.args[0].Value)))
	switch {
	case c.args[0].IsNull() || c.args[1].IsNull() || !found && as[bool](c.args[1].Value):
		return scalar.Literal(c.result, nil)
	case !found:
		// Only when it runs, since a set_config before it may yet define the parameter.
		missing := pgerror.New(pgerror.UndefinedObject, `unrecognized configuration parameter "%s"`, c.args[0].Value)
		return c.computedWithNulls(func([]any) (any, error) { return nil, missing })
	}
	return scalar.Text(value)
}

func sessionFunctions(c catalog) {
	c.add("version() text", setting("version"))
	c.add("current_user() name", setting("current_user"))
	c.add("session_user() name", setting("session_user"))
	c.add("current_database() name", setting("current_database"))
	c.add("current_schema() name", setting("current_schema"))
	c.add("pg_backend_pid() int4", setting("backend_pid"))
	c.add("pg_is_in_recovery() bool", constant(false))
	c.add("current_setting(text) text; current_setting(text,bool) text",
		withDefaults(2, currentSetting, scalar.Literal(datum.Bool, false)))
	// The session runs the calls that stand by themselves.
	c.add("set_config(text,text,bool) text", func(c call) scalar.Expr {
		return c.refusedWhenRun("set_config inside an expression, or in a query with clauses")
	})
	c.add("num_nulls num_nonnulls(any...) int4", func(c call) scalar.Expr {
		return c.computedWithNulls(func(args []any) (any, error) {
			var count int64
			for _, arg := range args {
				if (arg == nil) == (c.name == "num_nulls") {
					count++
				}
			}
			return count, nil
		})
	})
}
