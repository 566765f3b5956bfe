package review

// A partition that was dropped or truncated leaves its region empty only if nothing has been written there since. The
// next range takes over the values of a dropped one, so that may happen to either.

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/checkpoint"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/history"
	"serac/replication/source/mysql/internal/statement"
)

// vacancy is a removal of a table's rows, and whether others may have taken their place.
type vacancy struct {
	history.Removal
	table    *Table
	refilled bool
}

// findRegions fills in Emptied and Refilled for the tables that are Migrated.
func (r *Review) findRegions(ctx context.Context, conn *client.Conn) error {
	var vacancies []*vacancy
	for _, t := range r.Tables {
		if t.Diff.Outcome != source.Migrated {
			continue
		}
		removals := t.History.Removals()
		for i, removal := range removals {
			isExchanged := slices.ContainsFunc(removals[i:], func(later history.Removal) bool {
				return later.Verb == statement.ExchangePartition
			})
			vacancies = append(vacancies, &vacancy{Removal: removal, table: t, refilled: isExchanged})
		}
	}
	if err := r.findWrites(ctx, vacancies); err != nil {
		return err
	}
	for _, v := range vacancies {
		if err := v.findMovedRows(ctx, conn); err != nil {
			return err
		}
		migration := &v.table.Diff.Migration
		if id := v.Conditions[0].Column; v.table.Now.MayHideDates(id) {
			migration.NotNull = []int{id}
		}
		regions := &migration.Emptied
		if v.refilled {
			regions = &migration.Refilled
		}
		for _, condition := range v.Conditions {
			*regions = append(*regions, source.Region{condition})
		}
	}
	return nil
}

// findMovedRows asks the server whether a dropped range is empty. A session that has ALTER copy the table, as
// old_alter_table does, moves the rows into the next range, and the log does not show that setting. MariaDB
// refuses to. If no index leads to the answer within a second, a comparison finds it in its own time.
func (v *vacancy) findMovedRows(ctx context.Context, conn *client.Conn) error {
	const timedOut = 3024
	if v.refilled || v.Verb != statement.DropPartitions || v.Where == "" || conn.MariaDB {
		return nil
	}
	const query = "SELECT /*+ MAX_EXECUTION_TIME(1000) */ 1 FROM %s WHERE %s LIMIT 1"
	rows, err := conn.Query(ctx, fmt.Sprintf(query, catalog.QuoteTable(v.table.Now.Name), v.Where))
	v.refilled = err != nil || len(rows) > 0
	if client.IsDenied(err) || client.HasCode(err, timedOut, mysql.ER_LOCK_WAIT_TIMEOUT,
		mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_FIELD_ERROR) {
		return nil
	}
	return err
}

// findWrites reads the log from the first removal to the review's position.
func (r *Review) findWrites(ctx context.Context, vacancies []*vacancy) error {
	first := r.Position
	for _, v := range vacancies {
		if !v.refilled {
			first = min(first, v.At)
		}
	}
	if first == r.Position {
		return nil
	}
	_, from := checkpoint.SplitPosition(first)
	_, to := checkpoint.SplitPosition(r.Position)
	if from.Offset > math.MaxUint32 {
		from.Offset = binlog.FirstOffset
	}
	// watches has those for each number that the transaction's table maps have given out.
	watches := map[uint64][]*watch{}
	return dump.Scan(ctx, r.server, from, to, func(log *binlog.Reader, event *binlog.Event) error {
		if event.Begins {
			clear(watches)
		}
		switch event.Kind {
		case binlog.TableMap:
			watches[event.TableID()] = r.watchesFor(event, r.start.Position(log.Transaction.At), vacancies)
		case binlog.Rows:
			for _, w := range watches[event.TableID()] {
				w.refilled = w.refilled || w.mayRefill(event)
			}
		}
		return nil
	})
}

// watch reads the one column that tells whether a row is in a vacancy.
type watch struct {
	*vacancy
	// readers is nil if the rows cannot be read.
	readers []convert.ColumnReader
	builder convert.RowBuilder
}

func (r *Review) watchesFor(tableMap *binlog.Event, at source.Position, vacancies []*vacancy) (watches []*watch) {
	database, table := tableMap.TableName()
	name := r.server.FoldName(statement.Name{Database: string(database), Table: string(table)})
	for _, v := range vacancies {
		if version := v.table.History.At(at); !v.refilled && at > v.At && version.Name == name {
			watches = append(watches, newWatch(v, version, tableMap))
		}
	}
	return watches
}

func newWatch(v *vacancy, version *history.Version, tableMap *binlog.Event) *watch {
	id := v.Conditions[0].Column
	of := v.table.Now.Column(id).Type
	w := &watch{vacancy: v}
	w.builder.Table = &source.Table{Columns: []row.Column{{Type: of.Stored()}}}
	names, fields, err := tableMap.Columns()
	if err != nil {
		return w
	}
	var readers []convert.ColumnReader
	found := false
	for i, name := range names {
		reader := convert.ColumnReader{Read: fields[i].Skipper(), Column: -1}
		if known := version.Index(name); known >= 0 && version.Columns[known].ID == id {
			reader = convert.ColumnReader{Read: of.Logged(fields[i], of.Stored().Kind, nil)}
			found = true
		}
		if reader.Read == nil {
			return w
		}
		readers = append(readers, reader)
	}
	if found {
		w.readers = readers
	}
	return w
}

// mayRefill reports whether any image of a rows event is in the vacancy, or cannot be read.
func (w *watch) mayRefill(event *binlog.Event) bool {
	images, err := event.Images()
	if err != nil || !images.Whole || images.Columns != len(w.readers) || w.readers == nil {
		return true
	}
	kind := w.builder.Table.Columns[0].Type.Kind
	for data := images.Data; len(data) > 0; {
		if data, err = w.builder.Read(w.readers, 0, data); err != nil {
			return true
		}
		for _, condition := range w.Conditions {
			if condition.Holds(kind, row.Cell(w.builder.Row())) {
				return true
			}
		}
	}
	return false
}
