package builtin

import (
	"slices"

	"serac/sql/internal/query/internal/scalar"
)

// labels returns those of the call's enum.
func (c call) labels() []any {
	if c.args[0].Type.Enum == nil {
		scalar.Fail(noFunction(c.name, c.args))
	}
	return boxed(c.args[0].Type.Enum.List())
}

// labelsBetween returns an enum's labels from the first argument to the second. A NULL leaves that end open.
func labelsBetween(c call) scalar.Expr {
	labels := c.labels()
	return c.computedWithNulls(func(args []any) (any, error) {
		first := max(slices.Index(labels, args[0]), 0)
		last := len(labels) - 1
		if args[1] != nil {
			last = slices.Index(labels, args[1])
		}
		return labels[first:max(first, last+1)], nil
	})
}

func enumFunctions(c catalog) {
	c.add("enum_first(T) T", func(c call) scalar.Expr { return scalar.Literal(c.result, c.labels()[0]) })
	c.add("enum_last(T) T", func(c call) scalar.Expr {
		labels := c.labels()
		return scalar.Literal(c.result, labels[len(labels)-1])
	})
	c.add("enum_range(T) T[]", func(c call) scalar.Expr { return scalar.Literal(c.result, c.labels()) })
	c.add("enum_range(T,T) T[]", labelsBetween)
}
