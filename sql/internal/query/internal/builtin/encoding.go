package builtin

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

func unknownEncoding(name string) error {
	if strings.EqualFold(name, "escape") {
		return pgerror.Unsupported("the encoding escape")
	}
	return invalidParameter(`unrecognized encoding: "%s"`, name)
}

func encode(data, encoding string) (any, error) {
	const bytesPerLine = 57
	switch strings.ToLower(encoding) {
	case "hex":
		return hex.EncodeToString([]byte(data)), nil
	case "base64":
		var encoded []byte
		for line := range slices.Chunk([]byte(data), bytesPerLine) {
			encoded = base64.StdEncoding.AppendEncode(encoded, line)
			if len(line) == bytesPerLine {
				encoded = append(encoded, '\n')
			}
		}
		return string(encoded), nil
	}
	return nil, unknownEncoding(encoding)
}

func decode(text, encoding string) (any, error) {
	switch strings.ToLower(encoding) {
	case "hex":
		return datum.DecodeHex(text)
	case "base64":
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		if err != nil {
			return nil, invalidParameter("invalid base64 sequence")
		}
		return string(data), nil
	}
	return nil, unknownEncoding(encoding)
}

func convertUTF8(text, encoding string) (any, error) {
	if !strings.EqualFold(strings.ReplaceAll(encoding, "-", ""), "UTF8") {
		return nil, pgerror.Unsupported("the encoding %s", encoding)
	}
	return text, datum.CheckEncoding(text)
}

func character(code int64) (any, error) {
	switch {
	case code < 0:
		return nil, invalidParameter("character number must be positive")
	case code == 0 || !utf8.ValidRune(rune(code)):
		return nil, pgerror.New(pgerror.ProgramLimitExceeded, "requested character is not valid: %d", code)
	}
	return string(rune(code)), nil
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// QuoteName is quote_ident.
func QuoteName(name string) string {
	if plainName.MatchString(name) {
		scanned, err := pg_query.Scan(name)
		if err == nil && scanned.Tokens[0].KeywordKind <= pg_query.KeywordKind_UNRESERVED_KEYWORD {
			return name
		}
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

func quoteLiteral(text any) string {
	if text == nil {
		return "NULL"
	}
	quoted := "'" + strings.ReplaceAll(as[string](text), "'", "''") + "'"
	if strings.Contains(quoted, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

var formatSpecifier = regexp.MustCompile(`(?s)%(?:([1-9]\d{0,3})\$)?(-?)(\d{0,4})(.?)`)

// format implements SQL's format(). texts has the template, and then each argument's output as text.
func format(texts []any) (any, error) {
	if texts[0] == nil {
		return nil, nil
	}
	var result strings.Builder
	template := as[string](texts[0])
	literals := formatSpecifier.Split(template, -1)
	position := 0
	written := 0
	for i, parts := range formatSpecifier.FindAllStringSubmatch(template, -1) {
		result.WriteString(literals[i])
		if parts[0] == "%%" {
			result.WriteByte('%')
			continue
		}
		position++
		if parts[1] != "" {
			position, _ = strconv.Atoi(parts[1])
		}
		text, err := formatArgument(parts[4], texts, position)
		if err != nil {
			return nil, err
		}
		width, _ := strconv.ParseInt(parts[3], 10, 64)
		padding := strings.Repeat(" ", int(max(width-characters(text), 0)))
		written += len(text) + len(padding)
		if err := datum.CheckLength(int64(written)); err != nil {
			return nil, err
		}
		if parts[2] == "-" {
			result.WriteString(text + padding)
		} else {
			result.WriteString(padding + text)
		}
	}
	return result.String() + literals[len(literals)-1], nil
}

func formatArgument(kind string, texts []any, position int) (string, error) {
	switch {
	case strings.ContainsAny(kind, "*0123456789"):
		return "", pgerror.Unsupported("this width in format()")
	case !strings.ContainsAny(kind, "sIL"):
		return "", invalidParameter(`unrecognized format() type specifier "%s"`, kind)
	case position >= len(texts):
		return "", invalidParameter("too few arguments for format()")
	case kind == "L":
		return quoteLiteral(texts[position]), nil
	case kind == "s":
		return as[string](texts[position]), nil
	case texts[position] == nil:
		return "", pgerror.New(pgerror.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
	}
	return QuoteName(as[string](texts[position])), nil
}

func encodingFunctions(c catalog) {
	c.add("md5(text) text; md5(bytea) text", native("md5($1)"))
	c.add("sha256(bytea) bytea", computed(pure1(func(data string) string {
		sum := sha256.Sum256([]byte(data))
		return string(sum[:])
	})))
	c.add("encode(bytea,text) text", computed(try2(encode)))
	c.add("decode(text,text) bytea", computed(try2(decode)))
	c.add("convert_to(text,name) bytea; convert_from(bytea,name) text", computed(try2(convertUTF8)))
	c.add("ascii(text) int4", native("ascii($1)"))
	c.add("chr(int4) text", computed(try1(character)))
	c.add("to_hex(int4) text",
		computed(pure1(func(n int64) string { return strconv.FormatUint(uint64(uint32(n)), 16) })))
	c.add("to_hex(int8) text", computed(pure1(func(n int64) string { return strconv.FormatUint(uint64(n), 16) })))
	c.add("quote_ident(text) text", computed(pure1(QuoteName)))
	c.add("quote_literal(any) text", func(c call) scalar.Expr {
		return c.with(c.Coerce(c.args[0], datum.Text)).computed(pure1(quoteLiteral))
	})
	c.add("quote_nullable(any) text", func(c call) scalar.Expr {
		return c.with(c.Coerce(c.args[0], datum.Text)).computedWithNulls(pure1(quoteLiteral))
	})
	c.add("format(text) text; format(text,any...) text", func(c call) scalar.Expr {
		return c.computedWithNulls(func(args []any) (any, error) { return format(c.printed(args)) })
	})
}
