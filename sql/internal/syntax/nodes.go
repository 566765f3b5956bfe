package syntax

import (
	"strconv"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"serac/internal/pgerror"
)

// Names returns the parts of a dotted name, or the names of a list.
func Names(parts []*pg_query.Node) (names []string) {
	for _, part := range parts {
		names = append(names, part.GetString_().GetSval())
	}
	return names
}

// Text returns the value of an option or of a constant, or "" for any other node.
func Text(node *pg_query.Node) string {
	switch value := node.GetNode().(type) {
	case *pg_query.Node_String_:
		return value.String_.Sval
	case *pg_query.Node_Integer:
		return strconv.Itoa(int(value.Integer.Ival))
	case *pg_query.Node_Float:
		return value.Float.Fval
	case *pg_query.Node_Boolean:
		return strconv.FormatBool(value.Boolean.Boolval)
	case *pg_query.Node_TypeName: // how the grammar reads an unquoted word
		return strings.Join(Names(value.TypeName.Names), ".")
	case *pg_query.Node_AConst:
		if integer := value.AConst.GetIval(); integer != nil {
			return strconv.Itoa(int(integer.Ival))
		}
		return value.AConst.GetSval().GetSval() + value.AConst.GetFval().GetFval()
	default:
		return ""
	}
}

// Strings makes the nodes of a dotted name, or of a list of names.
func Strings(names ...string) (nodes []*pg_query.Node) {
	for _, name := range names {
		nodes = append(nodes, pg_query.MakeStrNode(name))
	}
	return nodes
}

// Column makes a reference to a column.
func Column(names ...string) *pg_query.Node { return pg_query.MakeColumnRefNode(Strings(names...), -1) }

// Null makes the constant NULL.
func Null() *pg_query.Node {
	return &pg_query.Node{Node: &pg_query.Node_AConst{AConst: &pg_query.A_Const{Isnull: true, Location: -1}}}
}

// Cast makes value::name.
func Cast(value *pg_query.Node, name *pg_query.TypeName) *pg_query.Node {
	return &pg_query.Node{
		Node: &pg_query.Node_TypeCast{TypeCast: &pg_query.TypeCast{Arg: value, TypeName: name, Location: -1}},
	}
}

// Table makes an item of FROM.
func Table(table *pg_query.RangeVar) *pg_query.Node {
	return &pg_query.Node{Node: &pg_query.Node_RangeVar{RangeVar: table}}
}

// Select makes SELECT values FROM from.
func Select(values []*pg_query.Node, from ...*pg_query.Node) *pg_query.SelectStmt {
	statement := &pg_query.SelectStmt{
		FromClause:  from,
		Op:          pg_query.SetOperation_SETOP_NONE,
		LimitOption: pg_query.LimitOption_LIMIT_OPTION_DEFAULT,
	}
	for _, value := range values {
		statement.TargetList = append(statement.TargetList, pg_query.MakeResTargetNodeWithVal(value, -1))
	}
	return statement
}

// SelectColumns makes a query of some columns of a table, or of all if there are no names.
func SelectColumns(names []string, table *pg_query.RangeVar) *pg_query.SelectStmt {
	var columns []*pg_query.Node
	for _, name := range names {
		columns = append(columns, Column(name))
	}
	if len(names) == 0 {
		columns = append(columns, pg_query.MakeColumnRefNode([]*pg_query.Node{pg_query.MakeAStarNode()}, -1))
	}
	return Select(columns, Table(table))
}

// Query wraps a SELECT as a node.
func Query(statement *pg_query.SelectStmt) *pg_query.Node {
	return &pg_query.Node{Node: &pg_query.Node_SelectStmt{SelectStmt: statement}}
}

// Print writes a query as SQL.
func Print(statement *pg_query.SelectStmt) (string, error) {
	return pg_query.Deparse(&pg_query.ParseResult{Stmts: []*pg_query.RawStmt{{Stmt: Query(statement)}}})
}

// PrintExpression writes an expression as SQL.
func PrintExpression(expression *pg_query.Node) (string, error) {
	text, err := Print(Select([]*pg_query.Node{expression}))
	return strings.TrimPrefix(text, "SELECT "), err
}

// ParseExpression undoes PrintExpression.
func ParseExpression(text string) (*pg_query.Node, error) {
	statements, err := Parse("SELECT " + text)
	if err != nil {
		return nil, err
	}
	if targets := statements[0].Tree.GetSelectStmt().GetTargetList(); len(statements) == 1 && len(targets) == 1 {
		return targets[0].GetResTarget().Val, nil
	}
	return nil, pgerror.New(pgerror.SyntaxError, "%q is not an expression", text)
}

// Contains reports whether any node of a tree, or of the trees within it, matches.
func Contains(tree proto.Message, matches func(*pg_query.Node) bool) (found bool) {
	// The callback returns no error but the one that ends the walk.
	_ = protorange.Range(tree.ProtoReflect(), func(path protopath.Values) error {
		if message, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			if node, ok := message.Interface().(*pg_query.Node); ok && matches(node) {
				found = true
				return protorange.Terminate
			}
		}
		return nil
	})
	return found
}

// IsBare reports whether a SELECT is nothing but its list of values.
func IsBare(statement *pg_query.SelectStmt) bool {
	return proto.Equal(statement, &pg_query.SelectStmt{
		TargetList:  statement.TargetList,
		LimitOption: statement.LimitOption,
		Op:          statement.Op,
	})
}
