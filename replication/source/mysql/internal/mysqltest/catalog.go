package mysqltest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// table has only INTs. The first column is its primary key, and the others are nullable.
type table struct{ columns []string }

// Set changes a global variable.
func (s *Server) Set(variable, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.variables[variable] = value
}

// Define puts a table of INTs into the catalog, with the first as its primary key. Without columns, it takes the table
// out. It logs nothing.
func (s *Server) Define(name string, columns ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables[name] = &table{columns}
	if len(columns) == 0 {
		delete(s.tables, name)
	}
}

// answerState is AnswerFunc for rows that are made from the server's state, under its lock.
func (s *Server) answerState(text string, answer func() Rows) {
	s.AnswerFunc(text, func(string) (Rows, uint16) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return answer(), 0
	})
}

func (s *Server) answerDefaults() {
	s.variables = map[string]string{
		"log_bin": "ON", "binlog_format": "ROW", "binlog_row_image": "FULL", "binlog_row_metadata": "FULL",
		"binlog_order_commits": "ON", "server_id": "1", "server_uuid": "first", "lower_case_table_names": "0",
	}
	s.answerState("SHOW GLOBAL VARIABLES", func() (rows Rows) {
		for variable, value := range s.variables {
			rows = append(rows, []string{variable, value})
		}
		return rows
	})
	s.answerState("@@global.server_uuid", func() Rows { return Rows{{s.variables["server_uuid"]}} })
	s.answerState("SHOW BINARY LOG STATUS", func() Rows { return Rows{{logName, strconv.Itoa(s.log.size), "", ""}} })
	s.answerState("SHOW BINARY LOGS", func() Rows { return Rows{{logName, strconv.Itoa(s.log.size)}} })
	s.Answer("@@session.", slices.Repeat([]string{"1"}, 20))
	s.Answer("convert_tz", []string{"0"})
	s.Answer("CURRENT_USER()", []string{"serac@%", "0"})
	s.Answer("SHOW DATABASES", []string{Database})
	s.Answer("unix_timestamp()", []string{strconv.Itoa(EventTime + 60)})
	s.Answer("@@global.gtid_owned", []string{""})
	s.Answer("ongoing_anonymous_transaction_count", []string{"ongoing_anonymous_transaction_count", "0"})

	s.answerTables("information_schema.TABLES", func(*table) Rows { return Rows{{"InnoDB"}} })
	s.answerTables("CREATE_TIME", func(*table) Rows { return Rows{{"2020-01-01 00:00:00"}} })
	s.answerTables("DATA_LENGTH", func(*table) Rows { return Rows{{"0", "0"}} })
	s.answerTables("information_schema.STATISTICS", func(t *table) Rows { return Rows{{"PRIMARY", t.columns[0]}} })
	s.answerTables("information_schema.COLUMNS", func(t *table) (rows Rows) {
		nullable := "NO"
		for _, column := range t.columns {
			rows = append(rows, []string{column, "int", "int", "", "", "10", "0", nullable, "", ""})
			nullable = "YES"
		}
		return rows
	})
	s.AnswerFunc("SHOW CREATE TABLE", func(sql string) (Rows, uint16) {
		s.mu.Lock()
		defer s.mu.Unlock()
		name := strings.Split(sql, "`")[3]
		if s.tables[name] == nil {
			return nil, mysql.ER_NO_SUCH_TABLE
		}
		return Rows{{name, ""}}, 0
	})
}

// answerTables puts the database and the table's name in front of each row.
func (s *Server) answerTables(text string, answer func(*table) Rows) {
	s.answerState(text, func() (rows Rows) {
		for name, t := range s.tables {
			for _, values := range answer(t) {
				rows = append(rows, append([]string{Database, name}, values...))
			}
		}
		return rows
	})
}
