package system

import (
	_ "embed"
	"iter"
	"strconv"
	"strings"
	"sync"

	"serac/iceberg"
)

var (
	//go:embed relations.txt
	relationsFile string
	//go:embed types.txt
	typesFile string
)

func entries(file string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(file) {
			if !strings.HasPrefix(line, "#") && !yield(strings.TrimSpace(line)) {
				return
			}
		}
	}
}

func number(digits string) int64 {
	parsed, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		panic("an embedded file has " + digits + " for a number")
	}
	return parsed
}

// builtInTypes has Postgres's types and their arrays.
var builtInTypes = sync.OnceValue(func() (types []*dataType) {
	for line := range entries(typesFile) {
		words := strings.SplitN(line, " ", 15)
		t := &dataType{
			oid:        number(words[0]),
			name:       iceberg.Name{Namespace: catalogSchema, Table: words[1]},
			length:     number(words[3]),
			kind:       words[4],
			category:   words[5],
			alignment:  words[6],
			storage:    words[7],
			collation:  number(words[8]),
			elementOID: number(words[9]),
			functions:  [4]string(words[10:14]),
			spelled:    words[14],
		}
		types = append(types, t)
		if words[2] != "0" {
			types = append(types, t.addArray(number(words[2])))
		}
	}
	return types
})

var builtInClasses = sync.OnceValue(func() map[iceberg.Name]*class {
	classes := map[iceberg.Name]*class{}
	types := map[string]*dataType{}
	for _, t := range builtInTypes() {
		types[t.name.Table] = t
	}
	for line := range entries(relationsFile) {
		head, columns, _ := strings.Cut(line, ": ")
		words := strings.Fields(head)
		schema, name, _ := strings.Cut(words[0], ".")
		c := &class{oid: number(words[2]), name: iceberg.Name{Namespace: schema, Table: name}, kind: words[1]}
		for column := range strings.SplitSeq(columns, ", ") {
			column, nullable := strings.CutSuffix(column, "?")
			name, typeName, _ := strings.Cut(column, " ")
			a := attribute{name: name, dataType: types[typeName], modifier: -1, notNull: !nullable}
			if typeName == "yes_or_no" {
				a.dataType = types["varchar"]
				a.modifier = int64(len("YES")) + modifierHeader
			}
			c.attributes = append(c.attributes, a)
		}
		classes[c.name] = c
	}
	return classes
})
