package chunk

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/lock"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/rows"
)

// access is a way to some rows of the table.
type access struct {
	// lock has statements that lock the tables which hold the rows, and tell the planner how to get at them.
	lock string
	// condition selects the rows.
	condition string
	// stamp is SQL for text that changes when the rows may have moved, and planned is that text as the plan saw it.
	stamp, planned string
	// constraint is SQL for the text of a further condition, which only helps the planner.
	constraint string
}

// byIndex forbids the scan of a whole table, which a poor estimate would otherwise bring about for each chunk.
const byIndex = "SET LOCAL enable_seqscan = off; "

// where returns the access by a condition. It locks with a SELECT, since LOCK TABLE needs more than column grants, and
// would take the partitions that the condition rules out.
func (r *reader) where(settings, condition string) access {
	return access{
		lock:      fmt.Sprintf("%sSELECT %s WHERE %s LIMIT 0; ", settings, rows.From(r.table.Now), condition),
		condition: condition,
	}
}

// columnsQuery spells some columns of a table as definitionCheck does.
const columnsQuery = `SELECT string_agg(concat_ws(' ', attnum, atttypid, atttypmod, attname), ', ' ORDER BY attnum)
	FROM pg_attribute WHERE attrelid = %d AND attnum::oid = ANY (%s)`

func definitionCheck(table *fingerprint.Table) string {
	var numbers []uint32
	var spelled []string
	for _, c := range table.Columns {
		numbers = append(numbers, uint32(c.Number))
		spelled = append(spelled, fmt.Sprintf("%d %d %d %s", c.Number, c.Type, c.Modifier, c.Name))
	}
	return fmt.Sprintf("to_regclass(%s) = %d::oid AND (%s) = %s",
		quote.Text(quote.Name(table.Schema, table.Name)), table.OID,
		fmt.Sprintf(columnsQuery, table.OID, quote.OIDs(numbers)), quote.Text(strings.Join(spelled, ", ")))
}

// state is what the table is like under the lock.
type state struct {
	IsDefined         bool
	Stamp, Constraint string
	// Filter is the condition of the row filters, or "" if they are gone.
	Filter string
	// Answer points to where the answer to a question goes.
	Answer any
}

const stateQuery = `SELECT json_build_object(
	'isDefined', (%s), 'stamp', (%s), 'constraint', (%s), 'filter', (%s), 'answer', (%s))`

func (r *reader) lockQuery(a access, question string) string {
	orNull := func(sql string) string {
		if sql == "" {
			return "NULL"
		}
		return sql
	}
	return a.lock + fmt.Sprintf(stateQuery,
		r.isDefined, orNull(a.stamp), orNull(a.constraint), rows.FilterQuery(r.table.Now), orNull(question))
}

func (s *state) check(a access) error {
	switch {
	case s.Stamp != a.planned:
		return source.ErrSnapshotOutdated
	case !s.IsDefined || s.Filter == "":
		return source.ErrChanged
	default:
		return nil
	}
}

// errUnnamed means that the publisher does not take a value in a condition, such as an enum label that it lacks.
var errUnnamed = errors.New("a value does not fit its column on the publisher")

// explainLockError interprets the failure of statements that name the table, its columns and some of their values.
func explainLockError(err error) error {
	report, isReported := errors.AsType[*pgerror.Error](err)
	switch {
	case client.HasCode(err, pgerror.UndefinedTable, pgerror.UndefinedColumn, pgerror.InvalidSchemaName,
		pgerror.UndefinedObject, pgerror.UndefinedFunction):
		return fmt.Errorf("%w: %s", source.ErrChanged, err.Error())
	case isReported && client.IsDataException(report):
		return fmt.Errorf("%w: %s", errUnnamed, err.Error())
	default:
		return err
	}
}

// ask decodes the answer to a query of one JSON value, which runs under the locks. It takes one round trip.
func (r *reader) ask(ctx context.Context, a access, into any, question string) error {
	found := state{Answer: into}
	err := r.guard.Run(ctx, lock.Read{
		Table:   r.table.Now.OID,
		Lock:    r.lockQuery(a, question),
		Result:  &found,
		Waiting: r.waiting,
	})
	if err != nil {
		return explainLockError(err)
	}
	return found.check(a)
}

// work reads the rows of a FROM clause, which ends in a condition, and commits.
type work func(ctx context.Context, conn *client.Conn, from string) error

// read runs work on the published rows of an access.
func (r *reader) read(ctx context.Context, a access, do work) error {
	var found state
	locked := false
	err := r.guard.Run(ctx, lock.Read{
		Table:   r.table.Now.OID,
		Begin:   "BEGIN READ ONLY; ",
		Lock:    r.lockQuery(a, ""),
		Result:  &found,
		Waiting: r.waiting,
		Work: func(ctx context.Context, conn *client.Conn) error {
			locked = true
			if err := found.check(a); err != nil {
				return err
			}
			return do(ctx, conn, rows.From(r.table.Now)+" WHERE "+allOf(a.condition, found.Constraint, found.Filter))
		},
	})
	if locked {
		return err
	}
	return explainLockError(err)
}

func (r *reader) readChunk(ctx context.Context, chunk source.Chunk, do work) error {
	s, err := decodeScope(chunk.Range)
	if err != nil {
		return err
	}
	a, err := r.accessTo(ctx, s)
	if err != nil {
		return err
	}
	return outdatedIfUnnamed(r.read(ctx, a, do))
}

// outdatedIfUnnamed is for a range, whose values did fit when it was planned.
func outdatedIfUnnamed(err error) error {
	if errors.Is(err, errUnnamed) {
		return source.ErrSnapshotOutdated
	}
	return err
}

// allOf joins conditions, and leaves out the empty ones.
func allOf(conditions ...string) string { return join(conditions, " AND ", "true") }

func anyOf(conditions ...string) string { return join(conditions, " OR ", "false") }

func join(conditions []string, operator, ifNone string) string {
	var terms []string
	for _, condition := range conditions {
		if condition != "" {
			terms = append(terms, "("+condition+")")
		}
	}
	if terms == nil {
		return ifNone
	}
	return strings.Join(terms, operator)
}
