package catalog

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
)

// Selection is the published tables: those in a subscription's databases that its patterns let through.
type Selection struct {
	server             *publisher.Server
	databases          []string
	included, excluded *regexp.Regexp
	// narrowing is SQL that spares the server the tables that cannot be selected, or is "".
	narrowing string
}

// NewSelection returns the selection of a subscription, whose publications are read as names of databases.
func NewSelection(server *publisher.Server, config source.Config) *Selection {
	include := config.Include
	if len(include) == 0 {
		include = []string{"*"}
	}
	return &Selection{
		server:    server,
		databases: config.Publications,
		included:  Patterns(include, server.FoldsNames),
		excluded:  Patterns(config.Exclude, server.FoldsNames),
	}
}

// Patterns matches database.table against any of some patterns, in which * stands for any text.
func Patterns(list []string, ignoreCase bool) *regexp.Regexp {
	flags := "(?s)"
	if ignoreCase {
		flags = "(?is)"
	}
	var choices []string
	for _, pattern := range list {
		choices = append(choices, strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*"))
	}
	return regexp.MustCompile(flags + "^(?:" + strings.Join(choices, "|") + ")$")
}

// Has reports whether a table of that name would be published.
func (s *Selection) Has(name statement.Name) bool {
	holdsIt := func(database string) bool { return s.server.Fold(database) == s.server.Fold(name.Database) }
	return slices.ContainsFunc(s.databases, holdsIt) &&
		s.included.MatchString(name.String()) && !s.excluded.MatchString(name.String())
}

// each visits what a view of information_schema says about the published tables. The columns and the clauses after the
// WHERE are SQL. It asks for one database at a time, since MariaDB would otherwise read them all.
func (s *Selection) each(
	ctx context.Context, conn *client.Conn, columns, view, clauses string, visit func(statement.Name, []string),
) error {
	for _, database := range s.databases {
		rows, err := conn.Query(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME, "+columns+" FROM information_schema."+view+
			" WHERE TABLE_SCHEMA = "+client.QuoteText(database)+s.narrowing+" "+clauses)
		if err != nil {
			return err
		}
		for _, row := range rows {
			name := statement.Name{Database: row[0], Table: row[1]}
			if s.server.Fold(name.Database) == s.server.Fold(database) && s.Has(name) {
				visit(name, row[2:])
			}
		}
	}
	return nil
}

// Size is the server's estimate for a table.
type Size struct{ Bytes, Rows int64 }

// Sizes returns those of the published tables, by their folded names.
func (s *Selection) Sizes(ctx context.Context, conn *client.Conn) (map[statement.Name]Size, error) {
	sizes := map[statement.Name]Size{}
	err := s.each(ctx, conn, "DATA_LENGTH, TABLE_ROWS", "TABLES", "", func(name statement.Name, values []string) {
		sizes[s.server.FoldName(name)] = Size{Bytes: client.Number(values[0]), Rows: client.Number(values[1])}
	})
	return sizes, err
}

// Definitions reads those of the published tables. It takes several queries, so an ALTER may fall between them.
func (s *Selection) Definitions(ctx context.Context, conn *client.Conn) (Definitions, error) {
	all, err := s.readTables(ctx, conn)
	if err != nil {
		return nil, err
	}
	if err := s.readColumns(ctx, conn, all); err != nil {
		return nil, err
	}
	return all, s.readKeys(ctx, conn, all)
}

// readTables returns definitions without columns or keys.
func (s *Selection) readTables(ctx context.Context, conn *client.Conn) (Definitions, error) {
	const engine = "IF(TABLE_TYPE = 'BASE TABLE', ENGINE, TABLE_TYPE)"
	const onlyTables = "AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')"
	all := Definitions{}
	err := s.each(ctx, conn, engine, "TABLES", onlyTables, func(name statement.Name, values []string) {
		all[s.server.FoldName(name)] = &Definition{Name: name, Engine: values[0]}
	})
	return all, err
}

func (s *Selection) readColumns(ctx context.Context, conn *client.Conn, all Definitions) error {
	const columns = `COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, CHARACTER_SET_NAME, CHARACTER_MAXIMUM_LENGTH,
		NUMERIC_PRECISION, coalesce(NUMERIC_SCALE, DATETIME_PRECISION), IS_NULLABLE, EXTRA, GENERATION_EXPRESSION`
	return s.each(ctx, conn, columns, "COLUMNS", "ORDER BY ORDINAL_POSITION", func(name statement.Name, v []string) {
		d := all[s.server.FoldName(name)]
		if d == nil {
			return
		}
		t := convert.Type{
			Name:      v[1],
			Full:      v[2],
			Charset:   v[3],
			Length:    client.Number(v[4]),
			Precision: int(client.Number(v[5])),
			Scale:     int(client.Number(v[6])),
		}
		t.Unsigned = t.Precision > 0 && strings.Contains(t.Full, " unsigned")
		d.Columns = append(d.Columns, Column{
			Name:          v[0],
			Type:          t,
			Nullable:      v[7] == "YES",
			AutoIncrement: strings.Contains(v[8], "auto_increment"),
			Virtual:       strings.Contains(v[8], "VIRTUAL"),
			Generated:     v[9],
		})
	})
}

// readKeys gives each table its primary key, or else the first by name of its unique keys that can identify a row.
func (s *Selection) readKeys(ctx context.Context, conn *client.Conn, all Definitions) error {
	const columns = "INDEX_NAME, COLUMN_NAME"
	const onlyUnique = "AND NON_UNIQUE = 0 ORDER BY SEQ_IN_INDEX"
	unique := map[*Definition]map[string][]int{}
	err := s.each(ctx, conn, columns, "STATISTICS", onlyUnique, func(name statement.Name, v []string) {
		d := all[s.server.FoldName(name)]
		if d == nil {
			return
		}
		if unique[d] == nil {
			unique[d] = map[string][]int{}
		}
		unique[d][v[0]] = append(unique[d][v[0]], d.index(v[1]))
	})
	for d, indexes := range unique {
		isUnusable := func(i int) bool { return i < 0 || d.Columns[i].Nullable || d.Columns[i].Virtual }
		for name, key := range indexes {
			isBetter := d.KeyName != "PRIMARY" && (name == "PRIMARY" || d.KeyName == "" || name < d.KeyName)
			if isBetter && !slices.ContainsFunc(key, isUnusable) {
				d.KeyName = name
				d.Key = key
			}
		}
	}
	return err
}
