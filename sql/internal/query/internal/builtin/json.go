package builtin

import (
	"slices"

	"serac/sql/internal/query/internal/builtin/jsondoc"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

const jsons = "json jsonb"

// present returns a part of a document as JSON, or as text.
func present(v datum.JSONValue, t datum.Type) any {
	switch {
	case v == "":
		return nil
	case t.Element().Is(datum.Text):
		return v.Text()
	}
	return string(v)
}

func extracting(find func(v datum.JSONValue, args []any) datum.JSONValue) implementation {
	return func(c call) scalar.Expr {
		return c.computed(func(args []any) (any, error) {
			return present(find(datum.JSONOf(as[string](args[0])), args[1:]), c.result), nil
		})
	}
}

// expanding returns a list with something of each member of an object or array.
func expanding(kind string, pick func(key string, v datum.JSONValue, t datum.Type) any) implementation {
	return func(c call) scalar.Expr {
		return c.computed(try1(func(text string) (picked []any, err error) {
			v := datum.JSONOf(text)
			if v.Kind() != kind {
				return nil, invalidParameter("cannot call %s on a JSON %s", c.name, v.Kind())
			}
			for key, value := range v.Members() {
				picked = append(picked, pick(key, value, c.result))
			}
			return picked, nil
		}))
	}
}

func jsonReaders(c catalog) {
	c.add(forTypes(jsons, "->(X,text) X; ->>(X,text) text"),
		extracting(func(v datum.JSONValue, args []any) datum.JSONValue {
			return jsondoc.Member(v, as[string](args[0]))
		}))
	atIndex := func(v datum.JSONValue, args []any) datum.JSONValue { return jsondoc.ElementAt(v, as[int64](args[0])) }
	c.add("->(json,int4) json; ->>(json,int4) text", extracting(atIndex))
	c.add("->(jsonb,int4) jsonb; ->>(jsonb,int4) text", extracting(func(v datum.JSONValue, args []any) datum.JSONValue {
		return atIndex(jsondoc.AsArray(v), args)
	}))
	c.add(forTypes(jsons, "#>(X,text[]) X; #>>(X,text[]) text"),
		extracting(func(v datum.JSONValue, args []any) datum.JSONValue {
			return jsondoc.Follow(v, as[[]any](args[0]))
		}))
	c.add(forTypes(jsons, "X_extract_path(X,text...) X; X_extract_path_text(X,text...) text"),
		extracting(jsondoc.Follow))
	c.add(forTypes(jsons, "X_typeof(X) text"),
		computed(pure1(func(text string) string { return datum.JSONOf(text).Kind() })))
	c.add(forTypes(jsons, "X_array_length(X) int4"), computed(try1(func(text string) (int64, error) {
		if v := datum.JSONOf(text); v.IsArray() {
			return int64(len(jsondoc.Elements(v))), nil
		}
		return 0, invalidParameter("cannot get array length of a non-array")
	})))
	contains := computed(pure2(jsondoc.Contains))
	c.add("@>(jsonb,jsonb) bool", contains)
	c.add("<@(jsonb,jsonb) bool", swapped(contains))
	c.add("?(jsonb,text) bool", computed(pure2(jsondoc.HasKey)))
	c.add("?|(jsonb,text[]) bool", computed(pure2(func(text string, keys []any) bool {
		return slices.ContainsFunc(keys, func(key any) bool {
			return key != nil && jsondoc.HasKey(text, as[string](key))
		})
	})))
	c.add("?&(jsonb,text[]) bool", computed(pure2(func(text string, keys []any) bool {
		return !slices.ContainsFunc(keys, func(key any) bool {
			return key != nil && !jsondoc.HasKey(text, as[string](key))
		})
	})))
	value := func(_ string, v datum.JSONValue, t datum.Type) any { return present(v, t) }
	c.define(SetReturning, forTypes(jsons, "X_array_elements(X) X[]; X_array_elements_text(X) text[]"),
		expanding("array", value))
	c.define(SetReturning, forTypes(jsons, "X_each(X) X[]; X_each_text(X) text[]"), expanding("object", value))
	c.define(SetReturning, forTypes(jsons, "X_object_keys(X) text[]"),
		expanding("object", func(key string, _ datum.JSONValue, _ datum.Type) any { return key }))
}

func jsonEditors(c catalog) {
	c.add("||(jsonb,jsonb) jsonb", computed(try2(jsondoc.Concatenate)))
	c.add(forTypes("text text[] int4", "-(jsonb,X) jsonb"), computed(try2(jsondoc.Delete)))
	c.add("jsonb_strip_nulls(jsonb) jsonb",
		computed(pure1(func(text string) string { return string(jsondoc.StripNulls(datum.JSONOf(text))) })))
	c.add("jsonb_set(jsonb,text[],jsonb) jsonb; jsonb_set(jsonb,text[],jsonb,bool) jsonb",
		computed(func(args []any) (any, error) {
			edit := jsondoc.PathEdit{Path: as[[]any](args[1]), Value: datum.JSONOf(as[string](args[2]))}
			edit.Create = len(args) < 4 || as[bool](args[3])
			return edit.Apply(as[string](args[0]))
		}))
	c.add("#-(jsonb,text[]) jsonb",
		computed(try2(func(text string, path []any) (any, error) { return jsondoc.PathEdit{Path: path}.Apply(text) })))
	c.add("jsonb_pretty(jsonb) text",
		computed(pure1(func(text string) string { return jsondoc.Indented(datum.JSONOf(text), "") })))
}
