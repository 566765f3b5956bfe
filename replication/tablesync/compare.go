package tablesync

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"serac/iceberg/warehouse"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/internal/job"
	"serac/replication/internal/requests"
	"serac/replication/internal/target"
	"serac/replication/source"
)

const (
	// Rows are summed up in buckets by their key. Only some that differ are then looked into.
	verifyBuckets = 1 << 16
	mostKeys      = 10
	// mostCandidates bounds the different rows that are kept from those buckets.
	mostCandidates = 100_000
)

// comparison is the job that compares one table with its source.
type comparison struct {
	requests.Verdict
	job *job.Job
	// number is the table's index on the link that the snapshot is from.
	number  int
	version destination.Version
	mapper  target.Mapper
	// patience and waits are for its watchdogs.
	patience time.Duration
	waits    *atomic.Int64
}

// digest is a hash of a row. Sums of them do not depend on the order of the rows.
type digest [2]uint64

func digestOf(cells []byte) digest {
	sum := sha256.Sum256(cells)
	return digest{binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])}
}

func (c *comparison) run(ctx context.Context, snapshot source.Snapshot) error {
	sums := make([]digest, verifyBuckets)
	err := c.visit(ctx, snapshot, func(_ row.Row, bucket uint64, d digest, side int64) {
		sums[bucket][0] += uint64(side) * d[0]
		sums[bucket][1] += uint64(side) * d[1]
		if side > 0 {
			c.SourceRows++
		} else {
			c.ReplicaRows++
		}
	})
	differing := map[uint64]bool{}
	for bucket := uint64(0); bucket < verifyBuckets && len(differing) < mostKeys; bucket++ {
		if sums[bucket] != (digest{}) {
			differing[bucket] = true
		}
	}
	c.Matches = len(differing) == 0
	if err != nil || c.Matches {
		return err
	}
	return c.findKeys(ctx, snapshot, differing)
}

// findKeys reads both sides once more.
func (c *comparison) findKeys(ctx context.Context, snapshot source.Snapshot, buckets map[uint64]bool) error {
	type candidate struct {
		key     string
		surplus int64
	}
	candidates := map[digest]*candidate{}
	columns := c.mapper.Shape.Columns
	var failure error
	err := c.visit(ctx, snapshot, func(r row.Row, bucket uint64, d digest, side int64) {
		if buckets[bucket] && candidates[d] == nil && len(candidates) < mostCandidates {
			key, err := r.JSON(columns, c.key())
			candidates[d] = &candidate{key: string(key)}
			failure = cmp.Or(failure, err)
		}
		if found := candidates[d]; found != nil {
			found.surplus += side
		}
	})
	keys := map[string]bool{}
	for _, found := range candidates {
		if found.surplus != 0 {
			keys[found.key] = true
		}
	}
	c.Keys = slices.Sorted(maps.Keys(keys))[:min(len(keys), mostKeys)]
	return cmp.Or(err, failure)
}

// key is the whole row in a table without one. It has no dropped column, whose values only the replica may keep.
func (c *comparison) key() []int {
	fed := c.mapper.Fed()
	key := slices.DeleteFunc(slices.Clone(c.mapper.Shape.Key), func(number int) bool {
		return !slices.Contains(fed, number)
	})
	if len(key) > 0 {
		return key
	}
	return fed
}

// visit calls see with each row of the source, under the side 1, and then with each of the replica, under -1.
func (c *comparison) visit(
	ctx context.Context, snapshot source.Snapshot, see func(r row.Row, bucket uint64, d digest, side int64),
) error {
	key := c.key()
	fed := c.mapper.Fed()
	var cells []row.Cell
	var picked, mapped row.Row
	pick := func(numbers []int) digest {
		picked = picked[:0]
		for _, number := range numbers {
			picked = append(picked, cells[number]...)
		}
		return digestOf(picked)
	}
	take := func(r row.Row, side int64) error {
		cells = r.Cells(cells[:0])
		see(r, pick(key)[0]%verifyBuckets, pick(fed), side)
		return ctx.Err()
	}
	takeFromSource := func(change source.Change) (err error) {
		if change.Operation != source.Insert {
			return nil
		}
		if mapped, err = c.mapper.AppendRow(mapped[:0], change.New); err != nil {
			return err
		}
		return take(mapped, 1)
	}
	if err := c.readSource(ctx, snapshot, takeFromSource); err != nil {
		return err
	}
	err := c.version.Scan(ctx, c.mapper.Shape.Columns, func(r row.Row) error { return take(r, -1) })
	// With a SQLSTATE the fault is not waited out, which would read the source over and over.
	if err != nil && !warehouse.IsLost(err) && !warehouse.IsForbidden(err) {
		return pgerror.From(err, pgerror.IOError)
	}
	return err
}

// readSource gives up on a source that has fallen silent, since no session's end would cancel the job.
func (c *comparison) readSource(ctx context.Context, snapshot source.Snapshot, emit func(source.Change) error) error {
	var parts []source.Part
	splitting := &watchdog{patience: c.patience, waits: c.waits}
	err := splitting.watch(ctx, func(ctx context.Context) (err error) {
		parts, _, err = snapshot.Split(ctx, c.number, 1)
		return err
	})
	if err != nil {
		return err
	}
	for _, part := range parts {
		dog := &watchdog{patience: c.patience, waits: c.waits}
		if err := dog.watch(ctx, func(ctx context.Context) error { return dog.read(ctx, part, emit) }); err != nil {
			return err
		}
	}
	return nil
}
