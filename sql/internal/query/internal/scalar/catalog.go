package scalar

import (
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
)

// CatalogFunction is a function that reads the system catalogs.
type CatalogFunction struct {
	// Signatures have the form "(type,type) result", and are separated by "; ".
	Signatures string
	// Call must not keep its arguments. It is not given a NULL as the first.
	Call duck.Function
	// Volatile is set if it has an effect, or may answer differently each time. It then runs once for each row,
	// and never in advance.
	Volatile bool
	// HasEffect is set for a volatile function that must not be called more often than Postgres would call it.
	HasEffect bool
}

// catalogConversion is one of the two functions that each alias type has, such as regclassin and regclassout.
func (c converter) catalogConversion(alias datum.Type, direction string) conversion {
	f := c.catalog(alias.String() + direction)
	if f == nil {
		Refuse("the type %s", alias)
	}
	return func(value any) (any, error) { return f.Call([]any{value}) }
}

// aliasConversion casts from or to a type such as regclass by way of the OID. It is nil if there is no such cast.
func (c converter) aliasConversion(source, target datum.Type) conversion {
	switch {
	case source.IsAlias() && target.Is(datum.OID):
		return c.catalogConversion(source, "in")
	case source.IsAlias() && target.Is(datum.Int4, datum.Int8):
		return c.catalogConversion(source, "in").then(numberConversion(datum.OID, target))
	case source.IsInteger() || source.Is(datum.OID):
		return c.baseConversion(source, datum.OID).then(c.catalogConversion(target, "out"))
	case source.Is(datum.Unknown) || source.Category() == datum.String:
		return c.catalogConversion(target, "in").then(c.catalogConversion(target, "out"))
	}
	return nil
}
