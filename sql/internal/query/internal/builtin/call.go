package builtin

import (
	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/scalar"
)

// call is one use of an overload, with the arguments converted to its types.
type call struct {
	*scalar.Builder
	name, signature string
	args            []scalar.Expr
	result          datum.Type
	group           *Group
}

// volatile is an argument that keeps a function from being called once for all rows.
var volatile = scalar.Expr{SQL: "random()", Type: datum.Float8}

type implementation func(call) scalar.Expr

// native fills a template with the arguments.
func (c call) native(template string) scalar.Expr { return c.SQL(c.result, template, c.args...) }

// computed calls Go, unless an argument is NULL.
func (c call) computed(f duck.Function) scalar.Expr { return c.computedWithNulls(scalar.Strict(f)) }

func (c call) computedWithNulls(f duck.Function) scalar.Expr {
	return c.Go(c.name+" "+c.signature, c.result, f, c.args...)
}

// either computes a call on constants now, in Go, and fills the template otherwise.
func (c call) either(template string, f duck.Function) scalar.Expr {
	if folded, ok := scalar.Fold(c.result, scalar.Strict(f), c.args...); ok {
		return folded
	}
	return c.native(template)
}

// guarded uses a template for the rows that pass a test, and Go for the odd ones.
func (c call) guarded(test, template string, f duck.Function) scalar.Expr {
	slow := c.computed(f)
	for _, arg := range c.args {
		if slow.Constant || !arg.IsCheap() {
			return slow
		}
	}
	return scalar.Expr{
		Type: c.result,
		SQL:  "(CASE WHEN " + c.native(test).SQL + " THEN " + c.native(template).SQL + " ELSE " + slow.SQL + " END)",
	}
}

// refusedWhenRun returns an expression that fails as unsupported only when it is computed. Use it where an argument
// must be a constant: a parameter is one when the statement runs, but not while it is described.
func (c call) refusedWhenRun(what string) scalar.Expr {
	return c.computedWithNulls(func([]any) (any, error) { return nil, pgerror.Unsupported("%s", what) })
}

// with returns the same call on other arguments.
func (c call) with(args ...scalar.Expr) call {
	c.args = args
	return c
}

// returning returns the same call with another type of result.
func (c call) returning(result datum.Type) call {
	c.result = result
	return c
}

func native(template string) implementation {
	return func(c call) scalar.Expr { return c.native(template) }
}

func computed(f duck.Function) implementation {
	return func(c call) scalar.Expr { return c.computed(f) }
}

func either(template string, f duck.Function) implementation {
	return func(c call) scalar.Expr { return c.either(template, f) }
}

func guarded(test, template string, f duck.Function) implementation {
	return func(c call) scalar.Expr { return c.guarded(test, template, f) }
}

func identity(c call) scalar.Expr {
	e := c.args[0]
	e.Type.Modifier = -1
	return e
}

func unsupported(c call) scalar.Expr {
	scalar.Refuse("%s for type %s", c.name, c.args[0].Type)
	return scalar.Expr{}
}

// swapped exchanges the two operands.
func swapped(build implementation) implementation {
	return func(c call) scalar.Expr { return build(c.with(c.args[1], c.args[0])) }
}

// withDefaults fills in the last arguments, where a call has fewer than count.
func withDefaults(count int, build implementation, defaults ...scalar.Expr) implementation {
	return func(c call) scalar.Expr {
		return build(c.with(append(c.args, defaults[len(defaults)-(count-len(c.args)):]...)...))
	}
}

// as unwraps a value. NULL gives the zero value.
func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

// The pure adapters wrap a typed function that cannot fail, and the try adapters one that can.

func pure1[A, R any](f func(A) R) duck.Function {
	return func(args []any) (any, error) { return f(as[A](args[0])), nil }
}

func pure2[A, B, R any](f func(A, B) R) duck.Function {
	return func(args []any) (any, error) { return f(as[A](args[0]), as[B](args[1])), nil }
}

func pure3[A, B, C, R any](f func(A, B, C) R) duck.Function {
	return func(args []any) (any, error) { return f(as[A](args[0]), as[B](args[1]), as[C](args[2])), nil }
}

func try1[A, R any](f func(A) (R, error)) duck.Function {
	return func(args []any) (any, error) { return f(as[A](args[0])) }
}

func try2[A, B, R any](f func(A, B) (R, error)) duck.Function {
	return func(args []any) (any, error) { return f(as[A](args[0]), as[B](args[1])) }
}

func try3[A, B, C, R any](f func(A, B, C) (R, error)) duck.Function {
	return func(args []any) (any, error) { return f(as[A](args[0]), as[B](args[1]), as[C](args[2])) }
}

func invalidParameter(format string, args ...any) error {
	return pgerror.New(pgerror.InvalidParameterValue, format, args...)
}

func boxed[T any](items []T) []any { return scalar.Map(items, func(item T) any { return item }) }

func constant(value any) implementation {
	return func(c call) scalar.Expr { return scalar.Literal(c.result, value) }
}
