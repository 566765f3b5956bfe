package statement

import (
	"slices"
	"strings"
)

// Dialect is what decides how the server read a statement.
type Dialect struct {
	MariaDB, ANSIQuotes, NoBackslashEscapes bool
	// Brackets enclose names under MariaDB's sql_mode MSSQL.
	Brackets bool
}

type token struct {
	text string
	// quote is the character that enclosed it, with a backquote for any name, or 0.
	quote byte
}

func (t token) is(words ...string) bool {
	return t.quote == 0 && slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(t.text, word) })
}

func (t token) isName() bool { return t.quote == '`' || t.quote == 0 && isWordByte(t.text[0]) }

func isWordByte(b byte) bool {
	return b >= 0x80 || b == '_' || b == '$' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}

// tokenize returns at most limit tokens. It enters the comments that the server runs: the log has the others without their mark.
func (d Dialect) tokenize(text string, limit int) (all tokens) {
	for running := false; text != "" && len(all) < limit; {
		switch first := text[0]; {
		case first <= ' ':
			text = text[1:]
		case strings.HasPrefix(text, "/*!"), d.MariaDB && strings.HasPrefix(text, "/*M!"):
			_, text, _ = strings.Cut(text, "!")
			text, running = strings.TrimLeft(text, "0123456789"), true
		case running && strings.HasPrefix(text, "*/"):
			text, running = text[2:], false
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text[2:], "*/")
		case first == '#', strings.HasPrefix(text, "--") && (len(text) == 2 || text[2] <= ' '):
			_, text, _ = strings.Cut(text, "\n")
		case first == '`' || first == '"' || first == '\'' || first == '[' && d.Brackets:
			var quoted token
			quoted, text = d.unquote(text)
			all = append(all, quoted)
		default:
			end := 1
			for isWordByte(first) && end < len(text) && isWordByte(text[end]) {
				end++
			}
			all, text = append(all, token{text: text[:end]}), text[end:]
		}
	}
	return all
}

func (d Dialect) unquote(text string) (_ token, rest string) {
	mark, quote := text[0], text[0]
	if mark == '[' {
		mark, quote = ']', '`'
	} else if mark == '"' && d.ANSIQuotes {
		quote = '`'
	}
	var content []byte
	for i := 1; i < len(text); i++ {
		switch more := i+1 < len(text); {
		case more && text[i] == mark && text[i+1] == mark, more && text[i] == '\\' && quote != '`' && !d.NoBackslashEscapes:
			i++
		case text[i] == mark:
			return token{string(content), quote}, text[i+1:]
		}
		content = append(content, text[i])
	}
	return token{string(content), quote}, ""
}

// tokens is what remains of a statement.
type tokens []token

func (ts tokens) startsWith(words ...string) bool { return len(ts) > 0 && ts[0].is(words...) }

// take consumes a phrase, if that comes next.
func (ts *tokens) take(phrase string) bool {
	words := strings.Fields(phrase)
	if len(*ts) < len(words) || !slices.EqualFunc((*ts)[:len(words)], words, func(t token, word string) bool { return t.is(word) }) {
		return false
	}
	*ts = (*ts)[len(words):]
	return true
}

func (ts *tokens) takeAny(phrases ...string) bool { return slices.ContainsFunc(phrases, ts.take) }

func (ts *tokens) next() (text string) {
	if len(*ts) > 0 {
		text, *ts = (*ts)[0].text, (*ts)[1:]
	}
	return text
}

func (ts *tokens) name(database string) Name {
	ts.take(".")
	first := ts.next()
	if ts.take(".") {
		return Name{first, ts.next()}
	}
	return Name{database, first}
}

// skipWait passes MariaDB's limit on the wait for a lock.
func (ts *tokens) skipWait() {
	if !ts.take("NOWAIT") && ts.take("WAIT") {
		ts.next()
	}
}

// after returns what follows the first use of a phrase.
func (ts tokens) after(phrase string) (_ tokens, found bool) {
	for ; len(ts) > 0; ts = ts[1:] {
		if rest := ts; rest.take(phrase) {
			return rest, true
		}
	}
	return nil, false
}

func (ts tokens) has(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		_, found := ts.after(phrase)
		return found
	})
}

// split cuts at the commas outside parentheses, and ends at a parenthesis that closes none.
func (ts tokens) split() (parts []tokens) {
	start, depth := 0, 0
	for i, t := range ts {
		switch {
		case t.is("("):
			depth++
		case t.is(")", ";") && depth == 0:
			return append(parts, ts[start:i])
		case t.is(")"):
			depth--
		case t.is(",") && depth == 0:
			parts, start = append(parts, ts[start:i]), i+1
		}
	}
	return append(parts, ts[start:])
}
