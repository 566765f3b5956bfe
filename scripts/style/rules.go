package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxColumns = 130
	tabColumns = 4
)

const (
	tupleMessage  = "assign independent values on separate lines"
	headerMessage = "the statement in this header sets nothing that the condition reads: put it on a line of its own"
	loopMessage   = "the loop's condition tests for a nil error: return or break where the error happens"
)

type finding struct {
	line    int
	message string
}

// check returns the findings in one file, by line.
func check(name string, source []byte) ([]finding, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, name, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	var findings []finding
	tagLines := map[int]bool{}
	forClauses := map[ast.Node]bool{}
	for node := range ast.Preorder(file) {
		if loop, ok := node.(*ast.ForStmt); ok {
			forClauses[loop.Init] = true
			forClauses[loop.Post] = true
		}
		if field, ok := node.(*ast.Field); ok && field.Tag != nil {
			tagLines[positions.Position(field.Tag.Pos()).Line] = true
		}
		if message := brokenRule(node); message != "" && !forClauses[node] {
			findings = append(findings, finding{positions.Position(node.Pos()).Line, message})
		}
	}
	findings = append(findings, longLines(string(source), tagLines)...)
	slices.SortStableFunc(findings, func(a, b finding) int { return cmp.Compare(a.line, b.line) })
	return findings, nil
}

// longLines leaves out the lines with a struct tag, which cannot be broken.
func longLines(source string, tagLines map[int]bool) (findings []finding) {
	for i, line := range strings.Split(source, "\n") {
		columns := utf8.RuneCountInString(line) + strings.Count(line, "\t")*(tabColumns-1)
		if columns > maxColumns && !tagLines[i+1] {
			findings = append(findings, finding{
				i + 1, fmt.Sprintf("the line has %d columns: break it at 120", columns),
			})
		}
	}
	return findings
}

// brokenRule returns the message of the rule that a node breaks, or "".
func brokenRule(node ast.Node) string {
	switch node := node.(type) {
	case *ast.AssignStmt:
		if len(node.Rhs) > 1 && !isSwap(node) {
			return tupleMessage
		}
	case *ast.IfStmt:
		if isUnrelated(node.Init, node.Cond) {
			return headerMessage
		}
	case *ast.SwitchStmt:
		if isUnrelated(node.Init, switchConditions(node)...) {
			return headerMessage
		}
	case *ast.TypeSwitchStmt:
		if isUnrelated(node.Init, node.Assign) {
			return headerMessage
		}
	case *ast.ForStmt:
		if node.Cond != nil && testsForNilError(node.Cond) {
			return loopMessage
		}
	}
	return ""
}

// isSwap reports whether the value for one target reads another target.
func isSwap(assignment *ast.AssignStmt) bool {
	for i, target := range assignment.Lhs {
		for j, value := range assignment.Rhs {
			if i != j && reads(value, target) {
				return true
			}
		}
	}
	return false
}

func switchConditions(statement *ast.SwitchStmt) (conditions []ast.Node) {
	if statement.Tag != nil {
		conditions = append(conditions, statement.Tag)
	}
	for _, clause := range statement.Body.List {
		for _, condition := range clause.(*ast.CaseClause).List {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

// isUnrelated reports whether a header has a statement, and that sets nothing that the conditions read.
func isUnrelated(statement ast.Stmt, conditions ...ast.Node) bool {
	var targets []ast.Expr
	switch statement := statement.(type) {
	case nil:
		return false
	case *ast.AssignStmt:
		targets = statement.Lhs
	case *ast.IncDecStmt:
		targets = []ast.Expr{statement.X}
	}
	for _, target := range targets {
		if slices.ContainsFunc(conditions, func(condition ast.Node) bool { return reads(condition, target) }) {
			return false
		}
	}
	return true
}

// reads reports whether the target, such as x or s.rows[i], occurs in the node. A field x is not the variable x.
func reads(node ast.Node, target ast.Expr) bool {
	wanted := types.ExprString(target)
	fields := map[ast.Expr]bool{}
	for inner := range ast.Preorder(node) {
		if selector, ok := inner.(*ast.SelectorExpr); ok {
			fields[selector.Sel] = true
		}
		if expression, ok := inner.(ast.Expr); ok && !fields[expression] && types.ExprString(expression) == wanted {
			return true
		}
	}
	return false
}

// testsForNilError looks for err == nil, also with a name such as s.err or readErr. A call, as in ctx.Err(), passes.
func testsForNilError(condition ast.Expr) bool {
	for node := range ast.Preorder(condition) {
		comparison, ok := node.(*ast.BinaryExpr)
		if !ok || comparison.Op != token.EQL || types.ExprString(comparison.Y) != "nil" {
			continue
		}
		name := types.ExprString(comparison.X)
		if name == "err" || strings.HasSuffix(name, ".err") || strings.HasSuffix(name, "Err") {
			return true
		}
	}
	return false
}
