// Package jsondoc reads and edits the text of json and jsonb values, as Postgres's operators do.
// The empty datum.JSONValue stands for a part that is not there.
package jsondoc

import (
	"slices"
	"strconv"
	"strings"

	"serac/sql/internal/query/internal/datum"
)

// Elements returns the values of an array or object.
func Elements(v datum.JSONValue) (elements []datum.JSONValue) {
	for _, value := range v.Members() {
		elements = append(elements, value)
	}
	return elements
}

// Member returns the value under a key, or "". Of equal keys in a json the last counts.
func Member(v datum.JSONValue, key string) (found datum.JSONValue) {
	if v != "" && v.IsObject() {
		for name, value := range v.Members() {
			if name == key {
				found = value
			}
		}
	}
	return found
}

// ElementAt counts from 0, or from the end if the index is negative.
func ElementAt(v datum.JSONValue, index int64) datum.JSONValue {
	if v == "" || !v.IsArray() {
		return ""
	}
	elements := Elements(v)
	if index < 0 {
		index += int64(len(elements))
	}
	if index < 0 || index >= int64(len(elements)) {
		return ""
	}
	return elements[index]
}

// Follow is #>.
func Follow(v datum.JSONValue, path []any) datum.JSONValue {
	for _, step := range path {
		key, isText := step.(string)
		if !isText || v == "" {
			return ""
		}
		if index, err := strconv.ParseInt(strings.TrimLeft(key, " "), 10, 32); err == nil && v.IsArray() {
			v = ElementAt(v, index)
		} else {
			v = Member(v, key)
		}
	}
	return v
}

// AsArray wraps a scalar, which jsonb in places takes for an array of one.
func AsArray(v datum.JSONValue) datum.JSONValue {
	if v.IsArray() || v.IsObject() {
		return v
	}
	return "[" + v + "]"
}

// HasKey is the operator ?.
func HasKey(text, key string) bool {
	v := datum.JSONOf(text)
	isKey := func(v datum.JSONValue) bool { return v.Kind() == "string" && v.Text() == key }
	return Member(v, key) != "" || isKey(v) || v.IsArray() && slices.ContainsFunc(Elements(v), isKey)
}

// contains is @> below the top level.
func contains(whole, part datum.JSONValue) bool {
	if whole == "" || whole.Kind() != part.Kind() {
		return false
	}
	if !part.IsObject() && !part.IsArray() {
		return datum.Key(datum.JSONB, string(whole)) == datum.Key(datum.JSONB, string(part))
	}
	elements := Elements(whole)
	for key, wanted := range part.Members() {
		if part.IsObject() {
			elements = []datum.JSONValue{Member(whole, key)}
		}
		if !slices.ContainsFunc(elements, func(v datum.JSONValue) bool { return contains(v, wanted) }) {
			return false
		}
	}
	return true
}

// Contains is @>.
func Contains(whole, part string) bool {
	container := datum.JSONOf(whole)
	wanted := datum.JSONOf(part)
	if container.IsArray() {
		wanted = AsArray(wanted)
	}
	return contains(container, wanted)
}
