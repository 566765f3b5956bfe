package datum

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/language"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query/internal/icu"
)

// Derivation tells how an expression came by its collation. Where two meet, the greater one prevails.
type Derivation byte

// The derivations, as in Postgres, but for the first: Serac has one database for the tables of many.
const (
	// FromSerac is the default of a table that has no source.
	FromSerac Derivation = iota
	// FromDatabase is the default of a source's database.
	FromDatabase
	// FromColumn is named by a column or its domain.
	FromColumn
	// Conflicting is what two different ones of those give. It is an error to use it.
	Conflicting
	// FromClause is named by COLLATE.
	FromClause
)

// Collation decides how text sorts, which texts are equal, and how their case maps.
type Collation struct {
	row.Collation
	Derivation Derivation
	usesICU    bool
	// locale is opened when it is first needed.
	locale  func() (*icu.Locale, error)
	caseMap func() CaseMap
}

// NewCollation returns the collation of a definition.
func NewCollation(definition row.Collation, derivation Derivation) *Collation {
	name := ICULocale(definition)
	c := &Collation{
		Collation: definition, Derivation: derivation, usesICU: name != "",
		locale: sync.OnceValues(func() (*icu.Locale, error) { return icu.Open(name, definition.Rules) }),
	}
	c.caseMap = sync.OnceValue(c.newCaseMap)
	return c
}

// Derived returns the same collation with another derivation.
func (c Collation) Derived(derivation Derivation) *Collation {
	c.Derivation = derivation
	return &c
}

// libcLocale has a language and perhaps a territory, an encoding and a modifier, as in de_AT.UTF-8@euro.
var libcLocale = regexp.MustCompile(`^([a-z]{2,3})(?:[-_]([A-Z]{2}))?(?:\.[-\w]+)?(?:@\w+)?$`)

func isASCIILocale(locale string) bool { return locale == "C" || locale == "POSIX" }

// ICULocale returns the locale by which a collation sorts, or "" if it sorts by code point. For one of libc's,
// that is ICU's for the same language.
func ICULocale(c row.Collation) string {
	const root = "und"
	switch {
	case c.Provider == row.ICU:
		return cmp.Or(c.Locale, root)
	case c.Provider != row.Libc || isASCIILocale(c.Locale) || strings.HasPrefix(c.Locale, "C."):
		return ""
	}
	if parts := libcLocale.FindStringSubmatch(c.Locale); parts != nil {
		return strings.TrimSuffix(parts[1]+"-"+parts[2], "-")
	}
	return root
}

var predefinedCollations = map[string]row.Collation{
	"C":               {Provider: row.Libc, Locale: "C"},
	"POSIX":           {Provider: row.Libc, Locale: "POSIX"},
	"ucs_basic":       {Provider: row.Builtin, Locale: "C"},
	"pg_c_utf8":       {Provider: row.Builtin, Locale: "C.UTF-8"},
	"pg_unicode_fast": {Provider: row.Builtin, Locale: fullUnicode},
	"C.utf8":          {Provider: row.Libc, Locale: "C.utf8"},
	"unicode":         {Provider: row.ICU, Locale: "und"},
}

// fullUnicode is the builtin locale that maps case as ICU does.
const fullUnicode = "PG_UNICODE_FAST"

// PredefinedCollation finds one of those that Postgres has in pg_catalog.
func PredefinedCollation(name string) (row.Collation, bool) {
	c, found := predefinedCollations[name]
	tag, isICU := strings.CutSuffix(name, "-x-icu")
	switch {
	case isICU:
		parsed, err := language.Raw.Parse(tag)
		c = row.Collation{Provider: row.ICU, Locale: tag}
		found = err == nil && parsed.String() == tag
	case !found && strings.Contains(name, "_") && libcLocale.MatchString(name):
		c = row.Collation{Provider: row.Libc, Locale: name}
		_, err := language.Parse(ICULocale(c))
		found = err == nil
	}
	c.Schema = "pg_catalog"
	c.Name = name
	return c, found
}

// NameCollation is that of the type name.
var NameCollation = NewCollation(row.Collation{
	Schema:   "pg_catalog",
	Name:     "C",
	Provider: row.Libc,
	Locale:   "C",
}, FromColumn)

// Check reports a collation that cannot be used.
func (c *Collation) Check() error {
	if c.Derivation == Conflicting {
		return pgerror.New(pgerror.IndeterminateCollation,
			"could not determine which collation to use for string comparison").
			WithHint("Use the COLLATE clause to set the collation explicitly.")
	}
	if !c.UsesICU() {
		return nil
	}
	if _, err := c.locale(); err != nil {
		return pgerror.Unsupported(`the collation with the locale "%s"`, c.Locale).WithDetail("%v.", err).
			WithHint("Name another one with COLLATE.")
	}
	return nil
}

// UsesICU reports whether text sorts in another way than by code point. A nil collation does not.
func (c *Collation) UsesICU() bool { return c != nil && c.usesICU }

// IsNondeterministic reports whether texts with different bytes can be equal.
func (c *Collation) IsNondeterministic() bool { return c != nil && c.Nondeterministic }

// opened returns the locale of a collation that has passed Check.
func (c *Collation) opened() *icu.Locale {
	locale, _ := c.locale()
	return locale
}

// Compare returns -1, 0 or 1. The collation must use ICU, and have passed Check.
func (c *Collation) Compare(a, b string) int {
	order := c.opened().Compare(a, b)
	if order == 0 && !c.Nondeterministic {
		return strings.Compare(a, b)
	}
	return order
}

// AsColumn returns the type that a subquery's column has outside, where a COLLATE clause no longer prevails.
func (t Type) AsColumn() Type {
	switch c := t.Collation; {
	case c == nil || c.Derivation != FromClause:
	case c.Name == "":
		t.Collation = c.Derived(FromDatabase)
	default:
		t.Collation = c.Derived(FromColumn)
	}
	return t
}
