// Package chunk implements source.Reader: it reads a table in pieces, each in a short transaction of its own.
//
// A chunk takes two round trips. The first locks the table, and checks under that lock that the table is still what
// the range was planned for. The second reads and commits. Its snapshot is taken after the lock, since one from before
// a rewrite would see the new file as empty.
package chunk

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/digest"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/lock"
	"serac/replication/source/postgres/internal/rows"
	"serac/replication/source/postgres/internal/wal"
)

// Readers has what the readers of one link share.
type Readers struct {
	config source.Config
	server client.Server
	pool   *client.Pool
	guard  *lock.Guard
	flush  wal.FlushWaiter
	// users counts the link and its readers.
	users atomic.Int64
}

// NewReaders does not connect. The dialer must be pinned to the server.
func NewReaders(dialer *client.Dialer, server client.Server, config source.Config) *Readers {
	pool := client.NewPool(dialer)
	all := &Readers{config: config, server: server, pool: pool, guard: lock.NewGuard(pool)}
	all.users.Store(1)
	return all
}

// Close closes the connections once all readers have been closed too.
func (all *Readers) Close() {
	if all.users.Add(-1) <= 0 {
		all.pool.CloseIdle()
	}
}

// New returns a reader of a table, which has the index in the link.
func (all *Readers) New(table *follow.Table, index int, waiting source.Waiting) source.Reader {
	all.users.Add(1)
	return &reader{
		Readers:   all,
		table:     table,
		isDefined: definitionCheck(table.Now),
		release:   sync.OnceFunc(all.Close),
		waiting:   lock.Logged(all.config, table.Now.Label(), index, waiting),
	}
}

type reader struct {
	*Readers
	table *follow.Table
	// isDefined is SQL that tells whether the table still has its name and columns.
	isDefined string
	waiting   func(what string)
	release   func()
	// index is nil until it is needed.
	index atomic.Pointer[keyIndex]
}

func (r *reader) Close() { r.release() }

func (r *reader) Position(ctx context.Context) (source.Position, error) {
	return r.flush.Await(ctx, r.pool)
}

func (r *reader) Read(ctx context.Context, chunk source.Chunk, emit func(source.Change) error) error {
	return r.readChunk(ctx, chunk, rows.NewCopy(r.table, r.server.Encoding, r.config, emit).Run)
}

func (r *reader) NewHasher(columns []int) source.Hasher {
	return digest.NewHasher(r.table.Now, columns, r.server.Encoding)
}

// hashWithout is SQL for the hash of all columns but some.
func (r *reader) hashWithout(omitted []int) string {
	columns := slices.DeleteFunc(r.table.Now.WholeRow().Key, func(column int) bool {
		return slices.Contains(omitted, column)
	})
	return digest.SQL(r.table.Now, columns, r.server.Major, r.config.Adjust)
}

// digestQuery packs the bucket, the count and the sum of each bucket that has rows. Its format arguments are the mask
// of a bucket, the hash and the FROM clause. The subquery has each hash computed once.
const digestQuery = `SELECT to_json(encode(string_agg(
		int4send(bucket::int4) || int8send(count) || int8send(((sum %% 18446744073709551616
			+ 27670116110564327424) %% 18446744073709551616 - 9223372036854775808)::int8), ''), 'base64'))
	FROM (SELECT hash & %d, count(*), sum(hash) FROM (SELECT %s %s OFFSET 0) hashes (hash) GROUP BY 1) buckets (bucket);
	COMMIT`

const packedDigestBytes = 4 + 8 + 8

func (r *reader) Digest(ctx context.Context, chunk source.Chunk, buckets int) ([]source.Digest, error) {
	var packed []byte
	err := r.readChunk(ctx, chunk, func(ctx context.Context, conn *client.Conn, from string) error {
		return conn.Query(ctx, &packed, fmt.Sprintf(digestQuery, buckets-1, r.hashWithout(nil), from))
	})
	if err != nil {
		return nil, err
	}
	digests := make([]source.Digest, buckets)
	for entry := range slices.Chunk(packed, packedDigestBytes) {
		if len(entry) < packedDigestBytes || int(binary.BigEndian.Uint32(entry)) >= buckets {
			return nil, client.ErrProtocol
		}
		digests[binary.BigEndian.Uint32(entry)] = source.Digest{
			Rows: int64(binary.BigEndian.Uint64(entry[4:])),
			Sum:  binary.BigEndian.Uint64(entry[12:]),
		}
	}
	return digests, nil
}

func (r *reader) List(
	ctx context.Context, chunk source.Chunk, selection source.Selection, emit func(source.Change, uint64) error,
) error {
	if !slices.Contains(selection.Buckets, true) {
		return nil
	}
	others := r.hashWithout(selection.Columns)
	listing := rows.NewPartialCopy(r.table, r.server.Encoding, r.config, selection.Columns, others, emit)
	return r.readChunk(ctx, chunk, func(ctx context.Context, conn *client.Conn, from string) error {
		return listing.Run(ctx, conn, from+r.inBuckets(selection.Buckets))
	})
}

// inBuckets returns what a WHERE clause needs to take only the rows of some buckets.
func (r *reader) inBuckets(wanted []bool) string {
	if !slices.Contains(wanted, false) {
		return ""
	}
	bitmap := make([]byte, (len(wanted)+7)/8)
	for bucket, isWanted := range wanted {
		if isWanted {
			bitmap[bucket/8] |= 1 << (bucket % 8)
		}
	}
	return fmt.Sprintf(` AND get_bit('\x%x'::bytea, %s & %d) = 1`, bitmap, r.hashWithout(nil), len(wanted)-1)
}
