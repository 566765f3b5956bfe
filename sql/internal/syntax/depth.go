package syntax

import pg_query "github.com/pganalyze/pg_query_go/v5"

// level is what is known of one pair of parentheses or brackets, or one CASE.
type level struct {
	isCase bool
	// chain counts joins and set operations, which deepen the tree across list items.
	chain int
	// operators and inner describe the current item: its own tokens, and its deepest parenthesis.
	operators, inner int
	// betweens are the ANDs to come that separate nothing.
	betweens int
	deepest  int
}

func (l *level) endItem() {
	l.deepest, l.operators, l.inner = max(l.deepest, l.operators+l.inner), 0, 0
}

type nesting []level

func (n *nesting) top() *level { return &(*n)[len(*n)-1] }

func (n *nesting) close() {
	closed := n.top()
	closed.endItem()
	if len(*n) > 1 {
		*n = (*n)[:len(*n)-1]
		n.top().inner = max(n.top().inner, closed.chain+closed.deepest+1)
	}
}

// depth bounds the height of the parse tree, to within a small factor, without parsing. Lists, AND and OR
// are flat in the tree. Any other operator or keyword may add a level.
func depth(tokens []*pg_query.ScanToken) (deepest int) {
	n := nesting{{}}
	endStatement := func() {
		for len(n) > 1 {
			n.close()
		}
		n.close()
		deepest, n[0] = max(deepest, n[0].chain+n[0].deepest), level{}
	}
	var previous pg_query.Token
	for _, scanned := range tokens {
		token := scanned.Token
		switch {
		case token == pg_query.Token_SQL_COMMENT || token == pg_query.Token_C_COMMENT:
			continue
		case scanned.KeywordKind != pg_query.KeywordKind_NO_KEYWORD &&
			(previous == pg_query.Token_ASCII_46 || previous == pg_query.Token_AS):
			token = pg_query.Token_IDENT // even AND can name a column here
		case token == pg_query.Token_ASCII_59:
			endStatement()
			continue
		}
		n.take(token)
		if len(n) > maxDepth {
			return len(n)
		}
		previous = token
	}
	endStatement()
	return deepest
}

func (n *nesting) take(token pg_query.Token) {
	l := n.top()
	switch token {
	case pg_query.Token_IDENT, pg_query.Token_ICONST, pg_query.Token_FCONST,
		pg_query.Token_SCONST, pg_query.Token_PARAM, pg_query.Token_ASCII_46:
	case pg_query.Token_ASCII_40, pg_query.Token_ASCII_91, pg_query.Token_CASE:
		*n = append(*n, level{isCase: token == pg_query.Token_CASE})
	case pg_query.Token_ASCII_41, pg_query.Token_ASCII_93:
		for n.top().isCase {
			n.close()
		}
		n.close()
	case pg_query.Token_END_P:
		if l.isCase {
			n.close()
		}
	case pg_query.Token_UNION, pg_query.Token_INTERSECT, pg_query.Token_EXCEPT, pg_query.Token_JOIN:
		l.chain++
		l.endItem()
	case pg_query.Token_BETWEEN:
		l.betweens++
		l.operators++
	case pg_query.Token_AND:
		if l.betweens == 0 {
			l.endItem()
		}
		l.betweens = max(0, l.betweens-1)
	case pg_query.Token_ASCII_44, pg_query.Token_OR, pg_query.Token_WHEN:
		l.endItem()
	default:
		l.operators++
	}
}
