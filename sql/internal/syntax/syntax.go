// Package syntax parses SQL with Postgres's own grammar, within limits that keep the parser safe.
package syntax

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	pg_query "github.com/pganalyze/pg_query_go/v5"
	"github.com/pganalyze/pg_query_go/v5/parser"

	"serac/internal/pgerror"
)

const (
	maxTextBytes = 4 << 20
	maxTokens    = 500_000
	// maxDepth keeps the parser's recursion, which is in C, far from the end of its stack.
	maxDepth = 1000
)

// Statement is one statement of a text.
type Statement struct {
	Tree *pg_query.Node
	// Name is its first keywords, such as "CREATE INDEX".
	Name string
	// Text is the statement by itself.
	Text string
	// InBatch is set if the text has other statements too, which then share a transaction.
	InBatch bool
	// longNames are the names that began with a database. Tree has them without it.
	longNames []longName
}

// Parse splits a text into statements.
func Parse(text string) ([]Statement, error) {
	switch {
	case len(text) > maxTextBytes:
		return nil, pgerror.New(pgerror.ProgramLimitExceeded, "the query is longer than %d MB", maxTextBytes>>20).
			WithHint("Send long values as parameters, and many statements one by one.")
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return nil, pgerror.New(pgerror.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`).
			WithHint("Send the query in UTF-8.")
	}
	scanned, err := pg_query.Scan(text)
	switch {
	case err != nil:
		return nil, explain(err, text)
	case len(scanned.Tokens) > maxTokens:
		return nil, pgerror.New(pgerror.ProgramLimitExceeded, "the query has more than %d tokens", maxTokens).
			WithHint("Send a long list as one array parameter.")
	case depth(scanned.Tokens) > maxDepth:
		return nil, pgerror.New(pgerror.StatementTooComplex, "the query is nested more than %d levels deep", maxDepth).
			WithHint("Each parenthesis, operator, join and set operation in a chain counts as a level. " +
				"Split the chain into groups with parentheses.")
	}
	parsed, err := pg_query.Parse(withSet(text, scanned.Tokens))
	if err != nil {
		return nil, explain(err, text)
	}
	var statements []Statement
	tokens := scanned.Tokens
	shorten := mayHaveLongNames(tokens)
	for _, raw := range parsed.Stmts {
		for len(tokens) > 0 &&
			(tokens[0].Start < raw.StmtLocation || tokens[0].KeywordKind == pg_query.KeywordKind_NO_KEYWORD) {
			tokens = tokens[1:]
		}
		own := text[raw.StmtLocation:]
		if raw.StmtLen > 0 {
			own = own[:raw.StmtLen]
		}
		statement := Statement{
			Tree:    withoutInto(raw.Stmt),
			Name:    name(text, tokens),
			Text:    own,
			InBatch: len(parsed.Stmts) > 1,
		}
		if shorten {
			statement.longNames = shortenNames(statement.Tree)
		}
		statements = append(statements, statement)
	}
	return statements, nil
}

// withSet reads ALTER SUBSCRIPTION name WITH (…), which the grammar lacks, as SET. No token moves.
func withSet(text string, tokens []*pg_query.ScanToken) string {
	tokens = slices.DeleteFunc(slices.Clone(tokens), func(t *pg_query.ScanToken) bool {
		return t.Token == pg_query.Token_SQL_COMMENT || t.Token == pg_query.Token_C_COMMENT
	})
	edited := []byte(text)
	for i := 3; i < len(tokens); i++ {
		if tokens[i].Token == pg_query.Token_WITH && tokens[i-2].Token == pg_query.Token_SUBSCRIPTION &&
			tokens[i-3].Token == pg_query.Token_ALTER {
			copy(edited[tokens[i].Start:], "SET ")
		}
	}
	return string(edited)
}

// withoutInto reads SELECT … INTO as the CREATE TABLE AS that it means.
func withoutInto(tree *pg_query.Node) *pg_query.Node {
	first := tree.GetSelectStmt()
	for first.GetLarg() != nil {
		first = first.Larg
	}
	if first.GetIntoClause() == nil {
		return tree
	}
	create := &pg_query.CreateTableAsStmt{
		Query:   tree,
		Into:    first.IntoClause,
		Objtype: pg_query.ObjectType_OBJECT_TABLE,
	}
	first.IntoClause = nil
	return &pg_query.Node{Node: &pg_query.Node_CreateTableAsStmt{CreateTableAsStmt: create}}
}

func name(text string, tokens []*pg_query.ScanToken) string {
	var words []string
	for _, token := range tokens {
		words = append(words, strings.ToUpper(text[token.Start:token.End]))
		switch token.Token {
		case pg_query.Token_CREATE, pg_query.Token_ALTER,
			pg_query.Token_DROP, pg_query.Token_OR, pg_query.Token_REPLACE,
			pg_query.Token_UNIQUE, pg_query.Token_TEMP, pg_query.Token_TEMPORARY,
			pg_query.Token_UNLOGGED, pg_query.Token_MATERIALIZED:
		default:
			return strings.Join(words, " ")
		}
	}
	return strings.Join(words, " ")
}

var (
	reservedRole = regexp.MustCompile(`^(role name "\w+" is reserved|\w+ cannot be used as a role name here)$`)
	// The parser quotes the token at which it stops, and errors end up in the logs of clients.
	mayHoldSecret = regexp.MustCompile(`(?i)\b(password|connection)\b`)
	nearLiteral   = regexp.MustCompile(`(?is) at or near "([EU]?&?'|\$\D|").*`)
)

func explain(err error, text string) error {
	if reported, ok := errors.AsType[*parser.Error](err); ok {
		report := &pgerror.Error{Code: pgerror.SyntaxError, Message: reported.Message, Position: reported.Cursorpos}
		if reservedRole.MatchString(report.Message) {
			report.Code = pgerror.ReservedName
		}
		if mayHoldSecret.MatchString(text) {
			report.Message = nearLiteral.ReplaceAllString(report.Message, " at or near a string")
		}
		return report
	}
	return err
}
