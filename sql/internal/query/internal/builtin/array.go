package builtin

import (
	"slices"
	"strings"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// Array builds ARRAY[…] from elements of one type.
func Array(b *scalar.Builder, t datum.Type, elements []scalar.Expr) scalar.Expr {
	if t.Array {
		scalar.Fail(datum.ErrDimensions())
	}
	if t.Opaque != "" && t.OID != 0 {
		scalar.Refuse("an array of %s", t)
	}
	if folded, ok := scalar.Fold(t.List(), func(args []any) (any, error) { return args, nil }, elements...); ok {
		return folded
	}
	return scalar.Stored("["+strings.Join(scalar.SQLOf(scalar.Map(elements, b.Loosen)), ", ")+"]", t.List())
}

// Subscript is array[index].
func Subscript(b *scalar.Builder, array, index scalar.Expr) scalar.Expr {
	if array.Type.Origin() == 0 {
		index = b.SQL(datum.Int8, "CAST($1 AS BIGINT) + 1", index)
	}
	return b.SQL(array.Type.Element(), "list_extract($1, greatest($2, 0))", array, index)
}

// Slice is array[low:high].
func Slice(b *scalar.Builder, array, low, high scalar.Expr) scalar.Expr {
	result := array.Type
	shift := int64(1 - array.Type.Origin())
	result.Bounds = datum.FromOne
	return b.Go("slice", result, scalar.Strict(pure3(func(elements []any, low, high int64) []any {
		low += shift
		high = min(max(high+shift, 0), int64(len(elements)))
		return elements[min(max(low, 1)-1, high):high]
	})), array, low, high)
}

// keyer returns a function under which equal elements, NULLs too, are equal strings.
func (c call) keyer(array scalar.Expr) func(any) string {
	element := scalar.ForEquality(c.Source, array.Type).Element()
	return func(value any) string { return datum.Key(element, value) }
}

// membership counts how many elements of the second array are in the first. NULL is in none.
func membership(decide func(found, total int) bool) implementation {
	return func(c call) scalar.Expr {
		key := c.keyer(c.args[0])
		return c.computed(pure2(func(haystack, needles []any) bool {
			present := map[string]bool{}
			found := 0
			for _, value := range haystack {
				present[key(value)] = value != nil
			}
			for _, value := range needles {
				if present[key(value)] {
					found++
				}
			}
			return decide(found, len(needles))
		}))
	}
}

// searchingArray calls f with the array, and a test for the elements that are not distinct from the second argument.
func searchingArray(f func(elements []any, matches func(any) bool, args []any) any) implementation {
	return func(c call) scalar.Expr {
		key := c.keyer(c.args[0])
		return c.computedWithNulls(func(args []any) (any, error) {
			if args[0] == nil {
				return nil, nil
			}
			wanted := key(args[1])
			return f(as[[]any](args[0]), func(value any) bool { return key(value) == wanted }, args), nil
		})
	}
}

func positions(c call) scalar.Expr {
	origin := c.args[0].Type.Origin()
	return searchingArray(func(elements []any, matches func(any) bool, _ []any) any {
		var found []any
		for i, value := range elements {
			if matches(value) {
				found = append(found, int64(i+origin))
			}
		}
		return found
	})(c)
}

// withOrigin fills a template for an array and a dimension, in which $3 is the array's first subscript.
func withOrigin(template string) implementation {
	return func(c call) scalar.Expr {
		return c.with(c.args[0], c.args[1], scalar.Integer(c.args[0].Type.Origin())).native(template)
	}
}

func concatenateArrays(c call) scalar.Expr {
	if c.result.Opaque != "" && c.result.OID != 0 {
		return unsupported(c)
	}
	return c.computedWithNulls(func(args []any) (any, error) {
		var joined []any
		present := false
		for i, arg := range args {
			if !c.args[i].Type.Array {
				arg = []any{arg}
			}
			joined = append(joined, as[[]any](arg)...)
			present = present || arg != nil
		}
		if !present {
			return nil, nil
		}
		return joined, nil
	})
}

func arrayToString(c call) scalar.Expr {
	return c.computedWithNulls(func(args []any) (any, error) {
		if args[0] == nil || args[1] == nil {
			return nil, nil
		}
		return join(scalar.Map(as[[]any](args[0]), func(value any) any {
			if value == nil {
				return args[2]
			}
			return datum.Format(c.args[0].Type.Element(), value, c.Zone)
		}), as[string](args[1]))
	})
}

func splitToArray(c call) scalar.Expr {
	search := c.search()
	return c.computedWithNulls(func(args []any) (any, error) {
		text := as[string](args[0])
		parts := strings.Split(text, "")
		switch {
		case args[0] == nil:
			return nil, nil
		case text != "" && args[1] != nil:
			parts = search.Split(text, as[string](args[1]))
		}
		return scalar.Map(parts, func(part string) any {
			if args[2] != nil && search.Equal(part, as[string](args[2])) {
				return nil
			}
			return part
		}), nil
	})
}

func arrayFunctions(c catalog) {
	noText := scalar.Literal(datum.Text, nil)
	c.add("|| array_cat(T[],T[]) T[]; || array_append(T[],T) T[]; || array_prepend(T,T[]) T[]", concatenateArrays)
	contains := membership(func(found, total int) bool { return found == total })
	c.add("@>(T[],T[]) bool", contains)
	c.add("<@(T[],T[]) bool", swapped(contains))
	c.add("&&(T[],T[]) bool", membership(func(found, _ int) bool { return found > 0 }))
	c.add("cardinality(T[]) int4", native("CAST(len($1) AS INTEGER)"))
	c.add("array_length(T[],int4) int4", func(c call) scalar.Expr {
		if c.args[0].Type.Bounds == datum.ACL {
			return native("CASE WHEN $2 = 1 THEN CAST(len($1) AS INTEGER) END")(c)
		}
		return native("CASE WHEN $2 = 1 AND len($1) > 0 THEN CAST(len($1) AS INTEGER) END")(c)
	})
	c.add("array_upper(T[],int4) int4",
		withOrigin("CASE WHEN $2 = 1 AND len($1) > 0 THEN CAST(len($1) + $3 - 1 AS INTEGER) END"))
	c.add("array_lower(T[],int4) int4", withOrigin("CASE WHEN $2 = 1 AND len($1) > 0 THEN $3 END"))
	c.add("array_ndims(T[]) int4", native("CASE WHEN len($1) > 0 THEN 1 END"))
	c.add("array_position(T[],T) int4", func(c call) scalar.Expr {
		return Subscript(c.Builder, positions(c.returning(datum.Int4.List())), scalar.Integer(1))
	})
	c.add("array_positions(T[],T) int4[]", positions)
	c.add("array_remove(T[],T) T[]", searchingArray(func(elements []any, matches func(any) bool, _ []any) any {
		return slices.DeleteFunc(slices.Clone(elements), matches)
	}))
	c.add("array_replace(T[],T,T) T[]", searchingArray(func(elements []any, matches func(any) bool, args []any) any {
		return scalar.Map(elements, func(value any) any {
			if matches(value) {
				return args[2]
			}
			return value
		})
	}))
	c.add("array_dims(T[]) text", withDefaults(2,
		withOrigin("CASE WHEN len($1) > 0 THEN '[' || $3 || ':' || len($1) + $3 - 1 || ']' END"), scalar.Integer(1)))
	c.add("array_reverse(T[]) T[]", native("list_reverse($1)"))
	c.add("array_sort(T[]) T[]", func(c call) scalar.Expr {
		ordered := scalar.ForOrder(c.Source, c.args[0].Type)
		return c.computed(pure1(func(elements []any) []any {
			key := func(value any) string { return datum.Key(ordered, []any{value}) }
			return slices.SortedStableFunc(slices.Values(elements), func(a, b any) int {
				return strings.Compare(key(a), key(b))
			})
		}))
	})
	c.add("array_to_string(T[],text) text; array_to_string(T[],text,text) text", withDefaults(3, arrayToString, noText))
	splitting := withDefaults(3, splitToArray, noText)
	c.add("string_to_array(text,text) text[]; string_to_array(text,text,text) text[]", splitting)
	c.define(SetReturning, "string_to_table(text,text) text[]; string_to_table(text,text,text) text[]", splitting)
}
