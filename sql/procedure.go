package sql

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
	"serac/sql/internal/system"
)

const voidOID = 2278

// procedures are the functions in the schema serac that act on a subscription, each with its most arguments.
var procedures = map[string]int{"sync": 1, "resync": 2}

// procedureCall is a SELECT of one of them.
type procedureCall struct {
	name, column string
	arguments    []*pg_query.Node
	// alone is false if the statement has anything more, which could decide whether the function runs.
	alone bool
}

func findProcedure(statement *pg_query.SelectStmt) *procedureCall {
	for _, node := range statement.TargetList {
		target := node.GetResTarget()
		function := target.GetVal().GetFuncCall()
		if names := syntax.Names(function.GetFuncname()); len(names) == 2 && names[0] == "serac" && procedures[names[1]] > 0 {
			return &procedureCall{names[1], cmp.Or(target.Name, names[1]), function.Args, len(statement.TargetList) == 1 && isBare(statement)}
		}
	}
	return nil
}

// plainArguments returns string constants and parameters.
func (c *procedureCall) plainArguments() (plain []*pg_query.Node, err error) {
	for _, argument := range c.arguments {
		if types := syntax.Names(argument.GetTypeCast().GetTypeName().GetNames()); len(types) > 0 &&
			slices.Contains([]string{"text", "name", "varchar", "regclass"}, types[len(types)-1]) {
			argument = argument.GetTypeCast().Arg
		}
		if number := int(argument.GetParamRef().GetNumber()); argument.GetAConst().GetSval() != nil || number > 0 && number <= len(c.arguments) {
			plain = append(plain, argument)
		}
	}
	if !c.alone || len(plain) == 0 || len(plain) < len(c.arguments) || len(plain) > procedures[c.name] {
		return nil, pgerror.Unsupported("this use of serac.%s", c.name).WithHint("Call it by itself: SELECT serac.%s('name'), or with $1 for the name.", c.name)
	}
	return plain, nil
}

func (c *procedureCall) fields() []Field {
	return []Field{{Name: c.column, OID: voidOID, Size: 4, Modifier: -1}}
}

func (c *procedureCall) describe(parameters []uint32) (query.Description, error) {
	arguments, err := c.plainArguments()
	for _, argument := range arguments {
		for len(parameters) < int(argument.GetParamRef().GetNumber()) {
			parameters = append(parameters, 0)
		}
	}
	for i, oid := range parameters {
		parameters[i] = cmp.Or(oid, pgtype.TextOID)
	}
	return query.Description{Parameters: parameters, Fields: c.fields()}, err
}

func (c *procedureCall) texts(values []Argument) (texts []string, err error) {
	arguments, err := c.plainArguments()
	for _, argument := range arguments {
		switch number := int(argument.GetParamRef().GetNumber()); {
		case number == 0:
			texts = append(texts, argument.GetAConst().GetSval().GetSval())
		case number > len(values):
			return nil, pgerror.New(pgerror.UndefinedParameter, "there is no parameter $%d", number)
		default:
			texts = append(texts, string(values[number-1].Value))
		}
	}
	return texts, err
}

func (s *Session) callProcedure(ctx context.Context, procedure *procedureCall, call Call) (*Result, error) {
	texts, err := procedure.texts(call.Arguments)
	switch {
	case err != nil:
	case procedure.name == "resync":
		err = s.resync(ctx, texts, call.Statement)
	default:
		err = s.sync(ctx, texts[0])
	}
	if err != nil {
		return nil, err
	}
	return &Result{Fields: procedure.fields(), tag: countingTag("SELECT"), rows: textRows([][]string{{""}})}, nil
}

func (s *Session) resync(ctx context.Context, arguments []string, statement *Statement) error {
	named := *statement
	named.Name = "serac.resync"
	if err := s.checkChange(&named, false); err != nil {
		return err
	}
	var only *iceberg.Name
	if len(arguments) > 1 {
		parts, err := system.SplitName(arguments[1])
		if err != nil {
			return err
		}
		parts, err = syntax.WithoutDatabase(parts, s.login.Database)
		if err != nil {
			return err
		}
		parts = append([]string{""}, parts...)
		only = &iceberg.Name{Namespace: parts[len(parts)-2], Table: parts[len(parts)-1]}
	}
	return s.database.config.Launcher.Resync(ctx, arguments[0], only, s.notify, func(settings replication.Settings) error { return s.checkOwner(ctx, settings) })
}
