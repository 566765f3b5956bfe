package subscription

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
)

const voidOID = 2278

// procedures are the functions in the schema serac that act on a subscription, each with its most arguments.
var procedures = map[string]int{"sync": 1, "resync": 2}

// Procedure is a SELECT of one of the procedures.
type Procedure struct {
	name, column string
	arguments    []*pg_query.Node
	// alone is false if the statement has anything more, which could decide whether the function runs.
	alone bool
}

// FindProcedure returns nil unless a query calls a procedure in its select list.
func FindProcedure(statement *pg_query.SelectStmt) *Procedure {
	for _, node := range statement.TargetList {
		target := node.GetResTarget()
		function := target.GetVal().GetFuncCall()
		names := syntax.Names(function.GetFuncname())
		if len(names) == 2 && names[0] == "serac" && procedures[names[1]] > 0 {
			return &Procedure{
				names[1], cmp.Or(target.Name, names[1]), function.Args,
				len(statement.TargetList) == 1 && syntax.IsBare(statement),
			}
		}
	}
	return nil
}

// plainArguments returns the arguments without their casts. It refuses any but string constants and parameters.
func (c *Procedure) plainArguments() (plain []*pg_query.Node, err error) {
	for _, argument := range c.arguments {
		if types := syntax.Names(argument.GetTypeCast().GetTypeName().GetNames()); len(types) > 0 &&
			slices.Contains([]string{"text", "name", "varchar", "regclass"}, types[len(types)-1]) {
			argument = argument.GetTypeCast().Arg
		}
		number := int(argument.GetParamRef().GetNumber())
		if argument.GetAConst().GetSval() != nil || number > 0 && number <= len(c.arguments) {
			plain = append(plain, argument)
		}
	}
	if !c.alone || len(plain) == 0 || len(plain) < len(c.arguments) || len(plain) > procedures[c.name] {
		return nil, pgerror.Unsupported("this use of serac.%s", c.name).
			WithHint("Call it by itself: SELECT serac.%s('name'), or with $1 for the name.", c.name)
	}
	return plain, nil
}

// Fields describes the result: one column of type void.
func (c *Procedure) Fields() []query.Field {
	return []query.Field{{Name: c.column, OID: voidOID, Size: 4, Modifier: -1}}
}

// Describe returns the call's parameter types and result fields. A parameter that the client left without a type is
// text.
func (c *Procedure) Describe(parameters []uint32) (query.Description, error) {
	arguments, err := c.plainArguments()
	for _, argument := range arguments {
		for len(parameters) < int(argument.GetParamRef().GetNumber()) {
			parameters = append(parameters, 0)
		}
	}
	for i, oid := range parameters {
		parameters[i] = cmp.Or(oid, pgtype.TextOID)
	}
	return query.Description{Parameters: parameters, Fields: c.Fields()}, err
}

func (c *Procedure) texts(values []query.Argument) (texts []string, err error) {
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

// Call runs a procedure with the values of the statement's parameters.
func (r *Runner) Call(ctx context.Context, procedure *Procedure, values []query.Argument) error {
	texts, err := procedure.texts(values)
	switch {
	case err != nil:
		return err
	case procedure.name == "resync":
		return r.resync(ctx, texts)
	default:
		return r.sync(ctx, texts[0])
	}
}

func (r *Runner) resync(ctx context.Context, arguments []string) error {
	named := r.Statement
	named.Name = "serac.resync"
	if err := r.Transaction.CheckIrreversible(named, false); err != nil {
		return err
	}
	var only *iceberg.Name
	if len(arguments) > 1 {
		parts, err := syntax.SplitName(arguments[1])
		if err != nil {
			return err
		}
		parts, err = syntax.WithoutDatabase(parts, r.Database)
		if err != nil {
			return err
		}
		parts = append([]string{""}, parts...)
		only = &iceberg.Name{Namespace: parts[len(parts)-2], Table: parts[len(parts)-1]}
	}
	return r.Replication.Commands.Resync(ctx, arguments[0], only, r.Notify, func(settings replication.Settings) error {
		return r.checkOwner(ctx, settings)
	})
}

// sync runs serac.sync for the owner of a subscription, or for a role that may read one of its tables. The second is
// told why it fails only if it may see the subscription's errors.
func (r *Runner) sync(ctx context.Context, name string) error {
	summaries, err := r.Replication.Monitor.List(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(summaries, func(sub replication.Summary) bool { return sub.Name == name })
	if i < 0 || r.checkOwner(ctx, summaries[i].Settings) == nil {
		return r.Replication.Requests.Sync(ctx, name, r.Notify)
	}
	scope, err := r.NewScope(ctx)
	if err != nil {
		return err
	}
	mayRead := func(table replication.Table) bool {
		replica, _ := scope.Load(ctx, table.Target)
		return replica != nil && scope.CheckRelation(access.Select, replica) == nil
	}
	switch {
	case !slices.ContainsFunc(summaries[i].Tables, mayRead):
		return access.Denied("permission denied for subscription %q", name).
			WithHint("serac.sync needs SELECT on one of its tables.")
	case scope.Access().SeesErrorsOf(scope.Role, summaries[i].Owner):
		return r.Replication.Requests.Sync(ctx, name, r.Notify)
	}
	if err := r.Replication.Requests.Sync(ctx, name, func(pgerror.Severity, *pgerror.Error) {}); err == nil ||
		ctx.Err() != nil {
		return err
	}
	return errState("the subscription is not up to date").WithHint("Its owner can see why in serac.subscriptions.")
}
