package statement

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Dialect is what decides how the server read a statement.
type Dialect struct {
	MariaDB, ANSIQuotes, NoBackslashEscapes bool
	// Brackets enclose names under MariaDB's sql_mode MSSQL.
	Brackets bool
	// EmptyIsNull is MariaDB's sql_mode EMPTY_STRING_IS_NULL.
	EmptyIsNull bool
	// Recodes is set if the server has converted the strings to a character set that may lack some of their characters.
	Recodes bool
}

type token struct {
	text string
	// quote is the character that enclosed it, with a backquote for any name, or 0.
	quote byte
	// doubtful is set for a string whose value may be another than its text.
	doubtful bool
}

// is reports whether the token is one of some keywords or signs.
func (t token) is(words ...string) bool { return slices.ContainsFunc(words, t.isWord) }

func (t token) isWord(word string) bool { return t.quote == 0 && strings.EqualFold(t.text, word) }

func (t token) isName() bool { return t.quote == '`' || t.quote == 0 && isWordByte(t.text[0]) }

func (t token) isString() bool { return t.quote == '\'' || t.quote == '"' }

func isWordByte(b byte) bool {
	switch {
	case 'a' <= b && b <= 'z', 'A' <= b && b <= 'Z', '0' <= b && b <= '9':
		return true
	default:
		return b == '_' || b == '$' || b >= utf8.RuneSelf
	}
}

// tokenize returns at most limit tokens. It reads into executable comments, /*! … */. The server has run all of those,
// since it logs the others without their exclamation mark.
func (d Dialect) tokenize(text string, limit int) tokens {
	var all tokens
	inExecutableComment := false
	for text != "" && len(all) < limit {
		first := text[0]
		switch {
		case first <= ' ':
			text = text[1:]
		case strings.HasPrefix(text, "/*!"), d.MariaDB && strings.HasPrefix(text, "/*M!"):
			_, text, _ = strings.Cut(text, "!")
			text = strings.TrimLeft(text, "0123456789") // a version
			inExecutableComment = true
		case inExecutableComment && strings.HasPrefix(text, "*/"):
			text = text[2:]
			inExecutableComment = false
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text[2:], "*/")
		case first == '#', strings.HasPrefix(text, "--") && (len(text) == 2 || text[2] <= ' '):
			_, text, _ = strings.Cut(text, "\n")
		case first == '`', first == '"', first == '\'', first == '[' && d.Brackets:
			var quoted token
			quoted, text = d.unquote(text)
			all = append(all, quoted)
		default:
			end := bareLength(text)
			all = append(all, token{text: text[:end]})
			text = text[end:]
		}
	}
	return all
}

// bareLength returns the length of the word or the single sign that a text starts with.
func bareLength(text string) int {
	end := 0
	for end < len(text) && isWordByte(text[end]) {
		end++
	}
	return max(end, 1)
}

// unquote reads the name or the string that a text starts with. One that is not closed takes all the text.
func (d Dialect) unquote(text string) (_ token, rest string) {
	closing := text[0]
	quote := text[0]
	switch {
	case quote == '[':
		closing = ']'
		quote = '`'
	case quote == '"' && d.ANSIQuotes:
		quote = '`'
	}
	backslashEscapes := quote != '`' && !d.NoBackslashEscapes
	var content []byte
	for i := 1; i < len(text); i++ {
		hasNext := i+1 < len(text)
		doubled := hasNext && text[i] == closing && text[i+1] == closing
		escaped := hasNext && text[i] == '\\' && backslashEscapes
		if doubled || escaped {
			i++
		} else if text[i] == closing {
			return token{text: string(content), quote: quote, doubtful: d.mayMisread(text[:i+1])}, text[i+1:]
		}
		content = append(content, text[i])
	}
	return token{text: string(content), quote: quote}, ""
}

// tokens is what remains of a statement. The methods on a pointer consume what they read, and the others only look.
type tokens []token

func (ts tokens) startsWith(words ...string) bool { return len(ts) > 0 && ts[0].is(words...) }

// cutPrefix returns what follows a phrase, if that comes next.
func (ts tokens) cutPrefix(phrase string) (_ tokens, found bool) {
	words := strings.Fields(phrase)
	if len(ts) < len(words) || !slices.EqualFunc(ts[:len(words)], words, token.isWord) {
		return ts, false
	}
	return ts[len(words):], true
}

// take consumes a phrase, if that comes next.
func (ts *tokens) take(phrase string) bool {
	rest, found := ts.cutPrefix(phrase)
	*ts = rest
	return found
}

func (ts *tokens) takeAny(phrases ...string) bool { return slices.ContainsFunc(phrases, ts.take) }

// next returns "" at the end.
func (ts *tokens) next() string {
	if len(*ts) == 0 {
		return ""
	}
	text := (*ts)[0].text
	*ts = (*ts)[1:]
	return text
}

// name consumes that of a table, which is in the default database unless it names another.
func (ts *tokens) name(database string) Name {
	ts.take(".")
	first := ts.next()
	if ts.take(".") {
		return Name{Database: first, Table: ts.next()}
	}
	return Name{Database: database, Table: first}
}

// skipWait passes MariaDB's limit on the wait for a lock.
func (ts *tokens) skipWait() {
	if !ts.take("NOWAIT") && ts.take("WAIT") {
		ts.next()
	}
}

// after returns what follows the first use of a phrase.
func (ts tokens) after(phrase string) (_ tokens, found bool) {
	for i := range ts {
		if rest, found := ts[i:].cutPrefix(phrase); found {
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
	start := 0
	depth := 0
	for i, t := range ts {
		switch {
		case t.is("("):
			depth++
		case t.is(")", ";") && depth == 0:
			return append(parts, ts[start:i])
		case t.is(")"):
			depth--
		case t.is(",") && depth == 0:
			parts = append(parts, ts[start:i])
			start = i + 1
		}
	}
	return append(parts, ts[start:])
}
