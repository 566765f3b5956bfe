package chunk

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/scan"
	"serac/replication/source/mysql/internal/wire"
)

func (r *reader) hashed(columns []int) (parts []convert.Hashed) {
	for _, number := range columns {
		c := r.table.Now.Column(r.table.Shape.ColumnIDs[number])
		parts = append(parts, c.Type.Hashed(client.QuoteName(c.Name), c.Nullable))
	}
	return parts
}

func (r *reader) hashSQL(columns []int) string { return convert.HashSQL(r.hashed(columns)) }

func (r *reader) NewHasher(columns []int) source.Hasher {
	return convert.NewHasher(r.hashed(columns), slices.Clone(columns))
}

func (r *reader) Digest(ctx context.Context, chunk source.Chunk, buckets int) ([]source.Digest, error) {
	digests := make([]source.Digest, buckets)
	err := r.withRange(ctx, chunk.Range, func(ctx context.Context, t *lockedTable, within keyRange) error {
		clauses, err := t.clauses(within)
		if err != nil {
			return err
		}
		sql := digestSQL(r.hashSQL(scan.AllColumns(r.table)), clauses, buckets, len(t.order) > 0)
		return t.conn.EachStrings(ctx, sql, 1, func(values [][]byte) error {
			var bucket int
			var digest source.Digest
			_, err := fmt.Sscan(string(values[0]), &bucket, &digest.Rows, &digest.Sum)
			if err != nil || bucket < 0 || bucket >= buckets {
				return client.ErrProtocol
			}
			digests[bucket] = digest
			return nil
		})
	})
	return digests, err
}

// digestSQL gives the number, the rows and the sum of each bucket, in one text.
//
// The server computes a hash anew for each mention, unless a LIMIT makes it keep them in a temporary table. That could
// fill its disk where a chunk is not bounded.
func digestSQL(hash, clauses string, buckets int, bounded bool) string {
	const totals = "' ',COUNT(*),' ',IFNULL(SUM(%s),0) MOD 18446744073709551616"
	if buckets == 1 {
		return "SELECT CONCAT(0," + fmt.Sprintf(totals, hash) + ") " + clauses
	}
	if bounded {
		clauses += " LIMIT 9223372036854775807"
	}
	const grouped = "SELECT CONCAT(bucket,' ',n,' ',total MOD 18446744073709551616) FROM (" +
		"SELECT h & %d AS bucket, COUNT(*) AS n, SUM(h) AS total FROM (SELECT %s AS h %s) hashes GROUP BY bucket) sums"
	return fmt.Sprintf(grouped, buckets-1, hash, clauses)
}

func (r *reader) List(
	ctx context.Context, chunk source.Chunk, selection source.Selection, emit func(source.Change, uint64) error,
) error {
	rows, err := scan.New(ctx, r.plan, r.table, selection.Columns)
	if err != nil {
		return err
	}
	all := scan.AllColumns(r.table)
	isListed := func(column int) bool { return slices.Contains(selection.Columns, column) }
	var others uint64
	// A number's type in a result depends on the server, and that of a string does not.
	othersSQL := "UNHEX(LPAD(HEX(" + r.hashSQL(slices.DeleteFunc(slices.Clone(all), isListed)) + "),16,'0'))"
	rows.Add(othersSQL, func(to row.Row, from []byte) (row.Row, []byte, error) {
		in := wire.NewCursor(from)
		hash := in.PackedBytes()
		if len(hash) != 8 {
			return to, nil, convert.ErrShort
		}
		others = binary.BigEndian.Uint64(hash)
		return to, in.Rest(), nil
	})
	rows.MarksUnchanged = true
	return r.withRange(ctx, chunk.Range, func(ctx context.Context, t *lockedTable, within keyRange) error {
		clauses, err := t.clauses(within)
		if err != nil {
			return err
		}
		if slices.Contains(selection.Buckets, false) {
			clauses += " AND " + inBuckets(r.hashSQL(all), selection.Buckets)
		}
		return rows.Run(ctx, t.conn, clauses, func(change source.Change) error { return emit(change, others) })
	})
}

// inBuckets looks a hash up in a text that has a digit for each bucket.
func inBuckets(hash string, wanted []bool) string {
	digits := make([]byte, len(wanted))
	for i := range wanted {
		digits[i] = '0'
		if wanted[i] {
			digits[i] = '1'
		}
	}
	return fmt.Sprintf("SUBSTRING(_binary'%s',(%s & %d)+1,1) = _binary'1'", digits, hash, len(wanted)-1)
}
