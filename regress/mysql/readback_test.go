package mysql

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

type storedTable struct {
	Fields []struct {
		Name, Type string
		ID         int
		Required   bool
	}
	Rows [][]string
}

func (p *mysqlPair) readBack(table string) (stored storedTable) {
	p.T.Helper()
	require.NoError(p.T, p.request.Encode([]string{p.Serac.Dir, "pub", table}))
	require.NoError(p.T, p.reply.Decode(&stored))
	return stored
}

// storedForms have MySQL itself compute what each Iceberg type should hold, as cells.py prints it.
var storedForms = map[string]string{
	"int": "concat(%s + 0)", "long": "concat(%s + 0)",
	"decimal": "concat(%s + 0)", "float": "concat(%s + 0e0)", "double": "%s",
	"date": "concat(datediff(%s, '1970-01-01'))", "timestamp": "concat(timestampdiff(MICROSECOND, '1970-01-01', %s))",
	"timestamptz": "concat(timestampdiff(MICROSECOND, '1970-01-01', %s))",
	"string":      "lower(hex(CONVERT(%s USING utf8mb4)))",
	"binary":      "lower(hex(CAST(%s AS BINARY)))", "uuid": "replace(concat(%s), '-', '')",
}

// RequireEqual syncs, and has PyIceberg read the tables. They must have the source's columns, but for the virtual ones.
func (p *mysqlPair) RequireEqual(tables ...string) {
	p.T.Helper()
	p.Sync()
	for _, table := range tables {
		require.Empty(p.T, p.compare(table), "table %s has other columns", table)
	}
}

// compare returns the fields that the source lacks.
func (p *mysqlPair) compare(table string) (spare []string) {
	p.T.Helper()
	s := p.session("pub")
	stored := p.readBack(table)
	defer func() { _ = s.Quit() }()
	columns := s.list(`SELECT column_name FROM information_schema.columns WHERE table_schema = 'pub'
		AND BINARY table_name = '` + table + "' AND extra NOT LIKE '%VIRTUAL%'")
	var expressions []string
	var numbers []int
	for i, field := range stored.Fields {
		kind, _, _ := strings.Cut(field.Type, "(")
		if slices.Contains(columns, field.Name) {
			expressions = append(expressions,
				fmt.Sprintf(storedForms[kind], "`"+strings.ReplaceAll(field.Name, "`", "``")+"`"))
			numbers = append(numbers, i)
		} else {
			spare = append(spare, field.Name)
		}
	}
	require.Len(p.T, numbers, len(columns), "table %s has %v", table, stored.Fields)
	surplus := map[string]int{}
	count := func(value func(i int) string, side int) {
		var line []string
		for i, number := range numbers {
			text := value(i)
			parsed, err := strconv.ParseFloat(text, 64)
			if err == nil && slices.Contains([]string{"float", "double"}, stored.Fields[number].Type) {
				text = fmt.Sprint(parsed)
			} else if plain, err := hex.DecodeString(text); err == nil && stored.Fields[number].Type == "string" {
				text = strconv.Quote(string(plain))
			}
			line = append(line, text)
		}
		surplus[strings.Join(line, " ")] += side
	}
	for _, row := range s.run(
		"SET time_zone = '+00:00'; SELECT " + strings.Join(expressions, ", ") + " FROM `" + table + "`") {
		count(func(i int) string { return row[i] }, -1)
	}
	for _, row := range stored.Rows {
		count(func(i int) string { return row[numbers[i]] }, 1)
	}
	var differences []string
	for line, times := range surplus {
		if times != 0 {
			differences = append(differences, fmt.Sprintf("%.1500s (%+d)", line, times))
		}
	}
	slices.Sort(differences)
	if differences != nil {
		p.T.Fatalf("table %s differs in %d rows:\n%s",
			table, len(differences), strings.Join(differences[:min(len(differences), 8)], "\n"))
	}
	return spare
}

func (p *mysqlPair) requireVerified() {
	p.T.Helper()
	require.Equal(p.T, "t", p.OnSerac("SELECT bool_and(matches) FROM serac.verify('sub')"))
}
