package tablesync

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"serac/iceberg"
	"serac/iceberg/warehouse"
	"serac/replication/destination"
	"serac/replication/internal/progress"
	"serac/replication/internal/receiver"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// copyState is how far a copy has come, as its session knows. The package's comment has the diagram.
type copyState int

const (
	reading copyState = iota
	failed
	loaded
	inBatch
)

// tableCopy is the copy of one table, and the changes that are held for it.
type tableCopy struct {
	name  iceberg.Name
	state copyState
	// read is nil for a copy of no rows. Until its job is done, rows are its own.
	read *tableRead
	rows *replica.Copy
	// held has a log for each session that the copy has lasted, the current one last.
	held []heldChanges
	// table is that of the current session, or else of the last.
	table *replica.Table
	// instance is that of the link whose snapshot it reads.
	instance string
	// resumable is set while the next session could go on with it.
	resumable bool
	// mayBeCommitted is set once a commit has had its rows, even one that seems to have failed.
	mayBeCommitted bool
}

// heldChanges count up to the checkpoint from which the next session receives them again. That is "" between
// sessions, since a commit that seems to have failed may have moved the checkpoint.
type heldChanges struct {
	*receiver.Held
	until source.Position
}

// newCopy prepares the copy of the table that has an index in its session.
func newCopy(t *replica.Table, number int, instance string, tracker *progress.CopyTracker, limits limits) *tableCopy {
	version := t.Replica.Table.Version()
	rows := &replica.Copy{Rows: version.NewLoad(), Logged: t.NewLoggedCopy()}
	return &tableCopy{name: t.Target, rows: rows, instance: instance, resumable: true, read: &tableRead{
		number:      number,
		mapping:     t.Mapping(),
		version:     version,
		adjustments: t.Adjustments,
		into:        rows,
		progress:    tracker,
		patience:    patienceAfter(t.FailedCopies),
		limits:      limits,
	}}
}

// newEmptyCopy is how a table starts under copy_data = false.
func newEmptyCopy(t *replica.Table, at source.Position) *tableCopy {
	rows := &replica.Copy{Position: at, Rows: t.Replica.Table.Version().NewLoad()}
	return &tableCopy{name: t.Target, state: loaded, rows: rows}
}

func (c *tableCopy) current() *receiver.Held { return c.held[len(c.held)-1].Held }

// suspend keeps the copy for the next session, unless the error that has ended this one casts doubt on it.
func (c *tableCopy) suspend(cause error) {
	stale, isStale := errors.AsType[*source.Stale](cause)
	if isStale && slices.Contains(stale.Tables, c.table.Source.ID) {
		c.resumable = false
	}
	// The lost file may be one of the copy's own.
	if c.state == inBatch && warehouse.IsLost(cause) {
		c.resumable = false
	}
	c.held[len(c.held)-1].until = ""
	c.state = reading // for the next session to collect
}

// resume reports whether the copy is of use to a new session's table, which may be nil. If so, it has that table take
// its changes from where the copy's first session did.
func (c *tableCopy) resume(t *replica.Table, instance string, checkpoint source.Position) bool {
	if t == nil || t.State != subscription.Copying || instance != c.instance {
		return false
	}
	described := t.Source
	described.Since = c.table.Source.Since
	if !reflect.DeepEqual(described, c.table.Source) || t.Signature != c.table.Signature {
		return false
	}
	// A user may have changed the layout meanwhile.
	if !destination.TakesLoadsOf(t.Replica.Table.Version(), c.read.version) ||
		!c.rows.Logged.IsLike(t.NewLoggedCopy()) {
		return false
	}
	t.Source = described
	for i := range c.held {
		c.held[i].until = cmp.Or(c.held[i].until, checkpoint)
	}
	return true
}

func (c *tableCopy) cancel() {
	if c.read != nil {
		c.read.job.Cancel()
	}
}

func (c *tableCopy) release(ctx context.Context) {
	if c.read != nil {
		c.read.job.Stop()
	}
	for _, held := range c.held {
		held.Close()
	}
	c.rows.Release(ctx, c.mayBeCommitted)
}
