package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/statement"
)

// definition is a table as information_schema has it.
type definition struct {
	Name statement.Name `json:"name"`
	// Engine is the kind of table where that is not the usual one.
	Engine  string   `json:"engine"`
	Columns []column `json:"columns"`
	// Key has the indexes of the columns of KeyName, which is the primary key or else a unique one without NULLs.
	KeyName string `json:"key_name,omitempty"`
	Key     []int  `json:"key,omitempty"`
}

type column struct {
	Name          string       `json:"name"`
	Type          convert.Type `json:"type"`
	Nullable      bool         `json:"nullable,omitempty"`
	AutoIncrement bool         `json:"auto_increment,omitempty"`
	// Generated is its expression. A virtual column is not replicated.
	Generated string `json:"generated,omitempty"`
	Virtual   bool   `json:"virtual,omitempty"`
}

func (d *definition) equals(other *definition) bool {
	if d == nil || other == nil {
		return d == other
	}
	return d.Name == other.Name && d.Engine == other.Engine && slices.Equal(d.Columns, other.Columns) && d.KeyName == other.KeyName && slices.Equal(d.Key, other.Key)
}

// index returns -1 if no column has the name, whose case does not count.
func (d *definition) index(name string) int {
	return slices.IndexFunc(d.Columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
}

func quoteTable(name statement.Name) string {
	return quoteName(name.Database) + "." + quoteName(name.Table)
}

// catalog has the published tables that the account can see, by their keys.
type catalog map[statement.Name]*definition

// selection is what the publications and the patterns pick.
type selection struct {
	*state
	databases          []string
	included, excluded *regexp.Regexp
}

func (s *Server) selection(at *state) selection {
	include := s.config.Include
	if len(include) == 0 {
		include = []string{"*"}
	}
	return selection{at, s.config.Publications, patterns(include, at.foldsNames), patterns(s.config.Exclude, at.foldsNames)}
}

func (s selection) has(name statement.Name) bool {
	return slices.ContainsFunc(s.databases, func(database string) bool { return s.fold(database) == s.fold(name.Database) }) &&
		s.included.MatchString(name.String()) && !s.excluded.MatchString(name.String())
}

// each visits the rows of a view of information_schema, with the values after the table's name. MariaDB reads only the
// database that is asked for if there is just one.
func (s selection) each(ctx context.Context, conn *connection, values, view, more string, visit func(statement.Name, []string)) error {
	for _, database := range s.databases {
		rows, err := conn.query(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME, "+values+" FROM information_schema."+view+" WHERE TABLE_SCHEMA = "+quoteText(database)+" "+more)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if name := (statement.Name{Database: row[0], Table: row[1]}); s.fold(name.Database) == s.fold(database) && s.has(name) {
				visit(name, row[2:])
			}
		}
	}
	return nil
}

func (s selection) readTables(ctx context.Context, conn *connection) (catalog, error) {
	all := catalog{}
	return all, s.each(ctx, conn, "IF(TABLE_TYPE = 'BASE TABLE', ENGINE, TABLE_TYPE)", "TABLES", "AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')",
		func(name statement.Name, values []string) {
			all[s.key(name)] = &definition{Name: name, Engine: values[0]}
		})
}

func (s selection) readCatalog(ctx context.Context, conn *connection) (catalog, error) {
	all, err := s.readTables(ctx, conn)
	if err != nil {
		return nil, err
	}
	err = s.each(ctx, conn, `COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, CHARACTER_SET_NAME, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION,
		coalesce(NUMERIC_SCALE, DATETIME_PRECISION), IS_NULLABLE, EXTRA, GENERATION_EXPRESSION`, "COLUMNS", "ORDER BY ORDINAL_POSITION", func(name statement.Name, v []string) {
		t := convert.Type{Name: v[1], Full: v[2], Charset: v[3], Length: number(v[4]), Precision: int(number(v[5])), Scale: int(number(v[6]))}
		t.Unsigned = t.Precision > 0 && strings.Contains(t.Full, " unsigned")
		if d := all[s.key(name)]; d != nil {
			d.Columns = append(d.Columns, column{v[0], t, v[7] == "YES", strings.Contains(v[8], "auto_increment"), v[9], strings.Contains(v[8], "VIRTUAL")})
		}
	})
	if err != nil {
		return nil, err
	}
	return all, s.readKeys(ctx, conn, all)
}

func (s selection) readKeys(ctx context.Context, conn *connection, all catalog) error {
	unique := map[*definition]map[string][]int{}
	err := s.each(ctx, conn, "INDEX_NAME, COLUMN_NAME", "STATISTICS", "AND NON_UNIQUE = 0 ORDER BY SEQ_IN_INDEX", func(name statement.Name, values []string) {
		if d := all[s.key(name)]; d != nil {
			if unique[d] == nil {
				unique[d] = map[string][]int{}
			}
			unique[d][values[0]] = append(unique[d][values[0]], d.index(values[1]))
		}
	})
	for d, indexes := range unique {
		for name, columns := range indexes {
			usable := !slices.ContainsFunc(columns, func(i int) bool { return i < 0 || d.Columns[i].Nullable || d.Columns[i].Virtual })
			if usable && d.KeyName != "PRIMARY" && (name == "PRIMARY" || d.KeyName == "" || name < d.KeyName) {
				d.KeyName, d.Key = name, columns
			}
		}
	}
	return err
}

// probed is what only the table itself tells.
type probed struct {
	missing, unreadable bool
	// cascades names the foreign keys that change its rows. MariaDB keeps those out of information_schema for a mere reader.
	cascades []string
}

func (p probed) equals(other probed) bool {
	return p.missing == other.missing && p.unreadable == other.unreadable && slices.Equal(p.cascades, other.cascades)
}

// probe waits for a change of the table's definition that is under way, which the log shows before the catalog does.
func (c *connection) probe(ctx context.Context, name statement.Name) (p probed, err error) {
	shown, err := c.first(ctx, "SHOW CREATE TABLE "+quoteTable(name))
	if err == nil {
		p.cascades = statement.Cascades(shown[1])
		err = c.during(ctx, func() error {
			prepared, err := c.prepare("SELECT * FROM " + quoteTable(name))
			if err != nil {
				return err
			}
			return serverError(prepared.Close())
		})
	}
	if p.missing, p.unreadable = hasCode(err, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR), hasCode(err, deniedCodes...); p.missing || p.unreadable {
		err = nil
	}
	return p, err
}

// survey is the catalog with a probe of each table. It shows all that was logged before the call, and perhaps more.
type survey struct {
	catalog
	probes map[statement.Name]probed
}

func (s selection) survey(ctx context.Context, conn *connection) (result survey, err error) {
	result.probes = map[statement.Name]probed{}
	result.catalog, err = s.readTables(ctx, conn)
	for fresh := true; fresh && err == nil; {
		for key, d := range result.catalog {
			if p, done := result.probes[key]; (!done || p.missing) && err == nil {
				result.probes[key], err = conn.probe(ctx, d.Name)
			}
		}
		if err == nil {
			result.catalog, err = s.readCatalog(ctx, conn)
		}
		fresh = false
		for key := range result.catalog {
			_, done := result.probes[key]
			fresh = fresh || !done
		}
	}
	return result, err
}
