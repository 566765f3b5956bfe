// Package copyformat reads and writes the three formats of COPY.
package copyformat

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/syntax"
	"serac/sql/internal/units"
)

const binarySignature = "PGCOPY\n\xff\r\n\x00"

// Format is the options of a COPY, for its columns.
type Format struct {
	Binary bool

	columns                  []string
	csv                      bool
	header, matchHeader      bool
	delimiter, quote, escape byte
	null                     string
	// These have a flag for each column.
	forceQuote, forceNull, forceNotNull []bool
}

// New checks the options as Postgres does.
func New(options []*pg_query.Node, columns []string, reading bool) (*Format, error) {
	given := map[string]*pg_query.Node{}
	for _, node := range options {
		option := node.GetDefElem()
		if _, seen := given[option.Defname]; seen {
			return nil, pgerror.New(pgerror.SyntaxError, "conflicting or redundant options")
		}
		given[option.Defname] = option.Arg
	}
	f := &Format{columns: columns, delimiter: '\t', null: `\N`, quote: '"'}
	f.forceQuote = make([]bool, len(columns))
	f.forceNull = make([]bool, len(columns))
	f.forceNotNull = make([]bool, len(columns))
	switch name := cmp.Or(syntax.Text(given["format"]), "text"); name {
	case "text":
	case "csv":
		f.csv = true
		f.delimiter = ','
		f.null = ""
	case "binary":
		f.Binary = true
	default:
		return nil, pgerror.New(pgerror.InvalidParameterValue, "COPY format %q not recognized", name).
			WithHint("Use text, csv or binary.")
	}
	for _, node := range options {
		if err := f.apply(node.GetDefElem().Defname, node.GetDefElem().Arg, reading); err != nil {
			return nil, err
		}
	}
	f.escape = cmp.Or(f.escape, f.quote)
	return f, f.checkCharacters()
}

func (f *Format) apply(name string, value *pg_query.Node, reading bool) (err error) {
	text := syntax.Text(value)
	switch {
	case !f.csv && slices.Contains([]string{"quote", "escape", "force_quote", "force_null", "force_not_null"}, name):
		return pgerror.New(pgerror.FeatureNotSupported, "COPY %s requires CSV mode", strings.ToUpper(name))
	case f.Binary && slices.Contains([]string{"delimiter", "null", "header"}, name):
		return pgerror.New(pgerror.SyntaxError, "cannot specify %s in BINARY mode", strings.ToUpper(name))
	case strings.HasPrefix(name, "force_") && reading == (name == "force_quote"),
		name == "header" && !reading && strings.EqualFold(text, "match"):
		return pgerror.New(pgerror.FeatureNotSupported, "COPY %s cannot be used so in this direction",
			strings.ToUpper(name))
	}
	switch name {
	case "format", "freeze":
	case "delimiter":
		f.delimiter, err = oneByte(name, text)
	case "quote":
		f.quote, err = oneByte(name, text)
	case "escape":
		f.escape, err = oneByte(name, text)
	case "null":
		f.null = text
	case "header":
		on, ok := units.Bool(text)
		f.matchHeader = strings.EqualFold(text, "match")
		if !ok && value != nil && !f.matchHeader {
			return pgerror.New(pgerror.SyntaxError, `header requires a Boolean value or "match"`)
		}
		f.header = on || !ok
	case "force_quote":
		err = f.flag(f.forceQuote, value)
	case "force_null":
		err = f.flag(f.forceNull, value)
	case "force_not_null":
		err = f.flag(f.forceNotNull, value)
	case "encoding":
		if !strings.EqualFold(strings.ReplaceAll(text, "-", ""), "utf8") {
			return pgerror.Unsupported("COPY in the encoding %s", strconv.Quote(text)).
				WithHint("Convert the data to UTF-8, for example with iconv.")
		}
	case "default", "on_error", "reject_limit", "log_verbosity":
		return pgerror.Unsupported("the COPY option %s", strings.ToUpper(name))
	default:
		return pgerror.New(pgerror.SyntaxError, "option %q not recognized", name)
	}
	return err
}

func oneByte(name, text string) (byte, error) {
	if len(text) != 1 {
		return 0, pgerror.New(pgerror.FeatureNotSupported, "COPY %s must be a single one-byte character", name).
			WithHint(`Write a tab as E'\t'.`)
	}
	return text[0], nil
}

func (f *Format) flag(flags []bool, columns *pg_query.Node) error {
	names := syntax.Names(columns.GetList().GetItems())
	if columns.GetAStar() != nil {
		names = f.columns
	} else if len(names) == 0 {
		return pgerror.New(pgerror.InvalidParameterValue, "the FORCE options take a list of column names")
	}
	for _, name := range names {
		if !slices.Contains(f.columns, name) {
			return pgerror.New(pgerror.UndefinedColumn, "column %q is not among those that are copied", name)
		}
	}
	for i, name := range f.columns {
		flags[i] = slices.Contains(names, name)
	}
	return nil
}

func (f *Format) checkCharacters() error {
	invalid := func(message string) error { return pgerror.New(pgerror.InvalidParameterValue, "%s", message) }
	switch {
	case strings.ContainsAny(f.null+string([]byte{f.delimiter, f.quote, f.escape}), "\r\n"):
		return invalid("COPY options cannot use newline or carriage return")
	case !f.csv && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, f.delimiter) >= 0:
		return invalid("COPY delimiter cannot be a backslash, a period, a lower case letter or a digit")
	case f.csv && f.delimiter == f.quote:
		return invalid("COPY delimiter and quote must be different")
	case strings.IndexByte(f.null, f.delimiter) >= 0, f.csv && strings.IndexByte(f.null, f.quote) >= 0:
		return invalid("COPY delimiter and quote must not appear in the NULL specification")
	default:
		return nil
	}
}
