package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"serac/regress/harness/history"
	"serac/regress/harness/measure"
)

// mysqlHistory is a random schema on MySQL, and a random run of changes to it.
type mysqlHistory struct {
	*history.History
	source  *mysqlPair
	session mysqlSession
	// types are numbered by the comments of the columns.
	types []mysqlType
}

func TestMySQLHistories(t *testing.T) {
	needWholeMySQL(t)
	env := startEnvironment(t, "max_binlog_size=256K")
	history.ForEachSeed(t, func(t *testing.T, seed uint64) {
		p := env.newPair(t)
		h := &mysqlHistory{history.New(p.Pair, seed), p, p.session("pub"), p.typeCases()}
		h.begin()
		for range 2 {
			for range 5 + h.Random.IntN(20) {
				h.step()
			}
			h.check()
		}
		if seed%2 == 0 {
			h.damageAndRepair()
		}
	})
}

func (h *mysqlHistory) attempt(format string, args ...any) {
	sql := fmt.Sprintf(format, args...)
	_, err := h.session.Execute(sql)
	h.Script = append(h.Script, sql+";")
	if err != nil {
		var report *mysql.MyError
		require.ErrorAs(h.T, err, &report)
		require.NotEqual(h.T, mysql.ER_PARSE_ERROR, int(report.Code), sql)
		h.Script = append(h.Script, "  -- "+report.Message)
	}
}

func (h *mysqlHistory) tables() []string { return h.session.list("SHOW TABLES") }

// columns returns the name and the number of the type of each but the key.
func (h *mysqlHistory) columns(table string) [][]string {
	return h.session.run(`SELECT column_name, column_comment FROM information_schema.columns WHERE table_schema = 'pub'
		AND table_name = '` + table + "' AND column_name <> 'id' ORDER BY ordinal_position")
}

func (h *mysqlHistory) definition(number int) string {
	return fmt.Sprintf("%s COMMENT '%d'", h.types[number].declared, number)
}

func (h *mysqlHistory) anyDefinition() string { return h.definition(h.Random.IntN(len(h.types))) }

func (h *mysqlHistory) value(column []string) string {
	return history.OneOf(h.History,
		strings.Split(h.types[int(measure.ParseNumber(h.T, column[1]))].values+"|NULL", "|")...)
}

func (h *mysqlHistory) createTable(name string) {
	key := history.OneOf(h.History, "int PRIMARY KEY", "int PRIMARY KEY", "bigint unsigned PRIMARY KEY",
		"varchar(9) PRIMARY KEY", "int NOT NULL UNIQUE", "int")
	h.attempt("CREATE TABLE %s (%s %s, id %s, %s %s)",
		name, h.NewName("c"), h.anyDefinition(), key, h.NewName("c"), h.anyDefinition())
	h.write(name)
}

func (h *mysqlHistory) begin() {
	h.NoRecopies = h.Chance(3)
	h.KeepsDropped = h.Chance(4)
	if h.Chance(2) {
		h.attempt("GRANT LOCK TABLES ON pub.* TO reader")
	}
	if !h.source.server.MariaDB && h.Chance(3) {
		h.attempt("SET binlog_transaction_compression = ON")
	}
	for range 1 + h.Random.IntN(3) {
		h.createTable(h.NewName("t"))
	}
	options := []string{
		"full_row_identity", "commit_interval = " + history.OneOf(h.History, "'100ms'", "'1h'"),
		"commit_size = " + history.OneOf(h.History, "'1kB'", "'512MB'"),
		fmt.Sprint("change_log = ", h.Chance(3)),
		"dropped_columns = " + map[bool]string{true: "'keep'", false: "'drop'"}[h.KeepsDropped],
	}
	h.Script = append(h.Script, "-- subscribe with "+strings.Join(options, ", "))
	h.Subscribe(options...)
	if h.NoRecopies || h.Chance(2) {
		h.Command("SELECT serac.sync('sub')")
	}
}

func (h *mysqlHistory) write(table string) {
	for range 1 + h.Random.IntN(6) {
		id := h.Random.IntN(8)
		settings := ""
		for _, column := range h.columns(table) {
			if !h.Chance(3) {
				settings += ", " + column[0] + " = " + h.value(column)
			}
		}
		switch h.Random.IntN(6) {
		case 0:
			h.attempt("DELETE FROM %s WHERE id = '%d' LIMIT 1", table, id)
		case 1, 2:
			h.attempt("UPDATE %s SET id = %s%s WHERE id %s '%d'",
				table, history.OneOf(h.History, "id", "id", "id + 8"), settings, history.OneOf(h.History, "=", ">"), id)
		default:
			h.attempt("REPLACE INTO %s SET id = '%d'%s", table, id, settings)
		}
	}
}

func (h *mysqlHistory) step() {
	table := history.OneOf(h.History, h.tables()...)
	choice := h.Random.IntN(20)
	switch {
	case choice < 7:
		h.attempt("BEGIN")
		h.write(table)
		h.attempt("SAVEPOINT s")
		h.write(history.OneOf(h.History, h.tables()...))
		if h.Chance(3) {
			h.attempt("ROLLBACK TO s")
		}
		h.attempt("%s", history.OneOf(h.History, "COMMIT", "COMMIT", "COMMIT", "ROLLBACK"))
	case choice < 8:
		h.attempt("XA START 'h'")
		h.write(table)
		h.attempt("XA END 'h'")
		h.attempt("XA PREPARE 'h'")
		if !h.NoRecopies {
			h.Disturb()
		}
		h.attempt("XA %s 'h'", history.OneOf(h.History, "COMMIT", "ROLLBACK"))
	case choice < 10:
		h.Disturb()
		if h.NoRecopies {
			h.Command("SELECT serac.sync('sub')")
		}
	case choice < 12:
		h.Command("ALTER SUBSCRIPTION sub DISABLE")
		for range 4 {
			h.write(history.OneOf(h.History, h.tables()...))
			h.alter(history.OneOf(h.History, h.tables()...))
		}
		h.Command("ALTER SUBSCRIPTION sub ENABLE")
	default:
		h.alter(table)
	}
}

func (h *mysqlHistory) alter(table string) {
	columns := h.columns(table)
	if len(columns) == 0 {
		h.attempt("ALTER TABLE %s ADD %s %s", table, h.NewName("c"), h.anyDefinition())
		return
	}
	column := history.OneOf(h.History, columns...)
	other := history.OneOf(h.History, columns...)
	choices := 13
	if h.NoRecopies {
		choices = 7
	}
	switch h.Random.IntN(choices) {
	case 0:
		h.attempt("ALTER TABLE %s ADD %s %s %s",
			table, h.NewName("c"), h.anyDefinition(), history.OneOf(h.History, "", "FIRST", "AFTER id"))
	case 1:
		h.attempt("ALTER TABLE %s DROP %s", table, column[0])
	case 2:
		h.attempt("ALTER TABLE %s DROP %s, ADD %[2]s %s", table, column[0], h.anyDefinition())
	case 3:
		h.attempt(`ALTER TABLE %s RENAME COLUMN %s TO %s, RENAME COLUMN %[3]s TO %[2]s,
			ALGORITHM = COPY`, table, column[0], other[0])
	case 4:
		h.attempt("ALTER TABLE %s RENAME COLUMN %s TO %s, FORCE", table, column[0], h.NewName("c"))
	case 5:
		h.attempt("TRUNCATE %s", table)
	case 6:
		h.attempt("RENAME TABLE %s TO %s", table, h.NewName("t"))
	case 7:
		h.attempt("ALTER TABLE %s MODIFY %s %s", table, column[0], h.anyDefinition())
	case 8:
		number := h.Random.IntN(len(h.types))
		value := h.value([]string{"", fmt.Sprint(number)})
		if strings.Contains(value, "(") || h.Chance(4) {
			value = "(" + value + ")"
		}
		h.attempt("ALTER TABLE %s ADD %s %s DEFAULT %s", table, h.NewName("c"), h.definition(number), value)
	case 9:
		h.attempt("ALTER TABLE %s %s",
			table, history.OneOf(h.History, "DROP PRIMARY KEY", "ADD PRIMARY KEY (id)", "MODIFY id bigint NOT NULL"))
	case 10:
		h.createTable("ghost")
		h.attempt("RENAME TABLE %s TO other.%s, ghost TO %[1]s", table, h.NewName("old"))
	case 11:
		h.attempt("RENAME TABLE %s TO spare, %s TO %[1]s, spare TO %[2]s",
			table, history.OneOf(h.History, h.tables()...))
	default:
		h.attempt("SET binlog_format = STATEMENT")
		h.attempt("DELETE FROM %s WHERE id = '%d'", table, h.Random.IntN(8))
		h.attempt("SET binlog_format = ROW")
	}
}

func (h *mysqlHistory) check() {
	// A table that was renamed while it waited for its copy may have left the subscription.
	h.Command("SELECT serac.sync('sub')")
	h.Command("ALTER SUBSCRIPTION sub REFRESH PUBLICATION WITH (overwrite_iceberg_data)")
	h.Command("SELECT serac.sync('sub')")
	for _, table := range h.tables() {
		spare := h.source.compare(table)
		if !h.KeepsDropped {
			require.Empty(h.T, spare)
		}
	}
	h.source.requireVerified()
	if h.NoRecopies {
		require.Zero(h.T, h.RecopyCount())
		require.Zero(h.T, h.RowsRepaired())
	}
}

// damageAndRepair changes values of any type without a trace, so a digest must tell them from the old ones.
func (h *mysqlHistory) damageAndRepair() {
	h.attempt("SET sql_log_bin = 0")
	for _, table := range h.tables() {
		h.write(table)
	}
	h.attempt("SET sql_log_bin = 1")
	h.NoRecopies = false
	h.Repair()
	h.check()
}
