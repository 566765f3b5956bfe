// Package quote writes names and values into SQL. A replication connection takes no parameters, so no query has any.
package quote

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Name quotes an identifier, which may be qualified.
func Name(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// Names returns a list of identifiers, separated by commas.
func Names(names []string) string {
	return join(names, func(name string) string { return Name(name) })
}

// Text returns a string literal. It relies on standard_conforming_strings, which every connection sets.
func Text(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Texts returns a list of string literals, separated by commas.
func Texts(texts []string) string { return join(texts, Text) }

// OIDs returns a literal of the type oid[].
func OIDs(oids []uint32) string {
	return "'{" + strings.ReplaceAll(strings.Trim(fmt.Sprint(oids), "[]"), " ", ",") + "}'::oid[]"
}

func join(texts []string, quote func(string) string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return strings.Join(quoted, ", ")
}
