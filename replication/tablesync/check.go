package tablesync

import (
	"context"
	"errors"

	"serac/iceberg"
	"serac/replication/internal/job"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/replication/tablesync/internal/compare"
)

const (
	// More repairs than these do not go into one batch. The table gets a sync instead.
	mostRepairs     = 100_000
	mostRepairBytes = 64 << 20
	// mostKeyTexts are kept, of which a verdict has the first few in order.
	mostKeyTexts = 1000
)

// check is the job that compares one stretch of a table that is ready. Its findings are its own until it has ended.
type check struct {
	*job.Job
	name      iceberg.Name
	signature string
	stretch   compare.Stretch
	// mends is set if it collects the repairs. isAsked is set if it is for serac.verify.
	mends, isAsked bool

	rest subscription.Rest
	// position is the one from which the differences hold.
	position source.Position
	// differing counts them, and surplus is how many more rows the source has than the replica.
	differing, replicaRows, surplus int64
	digestsDiffer                   bool
	keys                            []string
	repairs                         []compare.Difference
	repairBytes                     int
	// needsSync is set if the repairs are not complete.
	needsSync bool
}

func (c *check) run(ctx context.Context) error {
	result, err := c.stretch.Run(ctx)
	if errors.Is(err, compare.ErrKeyUnreadable) {
		c.stretch.WholeRows = true
		result, err = c.stretch.Run(ctx)
	}
	if err != nil {
		return err
	}
	defer result.Close()
	c.rest = result.Rest
	c.position = result.Position
	c.replicaRows = result.ReplicaRows
	c.digestsDiffer = result.DigestsDiffer
	if err := result.Each(c.note); err != nil || result.Position == "" {
		return err
	}
	return c.stretch.Changed.Err()
}

func (c *check) note(d compare.Difference) error {
	if changed, _ := c.stretch.Changed.Has(d.Key); changed {
		return nil
	}
	c.differing++
	switch {
	case d.Repair.Operation == source.Insert || d.Shared:
		c.surplus++
	case d.Repair.Operation == source.Delete || d.Doubled:
		c.surplus--
	}
	if c.mends {
		c.keep(d)
	}
	if !c.isAsked || len(c.keys) == mostKeyTexts {
		return nil
	}
	text, err := c.stretch.Columns.KeyJSON(d.KeyCells)
	c.keys = append(c.keys, text)
	return err
}

func (c *check) keep(d compare.Difference) {
	c.repairBytes += len(d.KeyCells) + len(d.Repair.New) + len(d.Adjusted)
	// Without an identity, the replica cannot find a row to remove.
	cannotName := c.stretch.Columns.Source.Key == nil && d.Repair.Operation != source.Insert
	if d.Doubled || d.Shared || cannotName || len(c.repairs) == mostRepairs || c.repairBytes > mostRepairBytes {
		c.needsSync = true
	}
	if c.needsSync {
		c.repairs = nil
	} else {
		c.repairs = append(c.repairs, d)
	}
}
