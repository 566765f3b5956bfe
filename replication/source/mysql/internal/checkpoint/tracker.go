package checkpoint

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
)

// maxUncommitted transactions take 128 MiB in a Tracker.
const maxUncommitted = 8 << 20

var errTrackerFull = errors.New("more transactions wait for a commit than Serac keeps GTIDs for")

// Tracker records the GTIDs, files and XA transactions that the stream passes. The stream runs ahead of Serac's
// commits, and a commit needs the origin as of its own position, so the tracker keeps all since the last commit.
// It is safe for concurrent use.
type Tracker struct {
	start *ResumePoint

	mu sync.Mutex
	// gtids are those up to the last commit, or nil if the checkpoint has none.
	gtids mysql.GTIDSet
	// runs has the GTIDs after those, and starts has the coordinates of each of their transactions.
	runs   []gtidRun
	starts []binlog.Coordinates
	// err is set if a GTID could not be added to gtids.
	err error
	// filesCreated has binlog.Reader.FileCreated by the file's number.
	filesCreated map[int64]uint32
	// fileEnds has the end of each file that the stream has finished since takeFileEnds.
	fileEnds []binlog.Coordinates
	// prepared maps the start of each XA transaction to that of its commit or rollback, or to zero.
	prepared map[binlog.Coordinates]binlog.Coordinates
}

// gtidRun stands for consecutive GTIDs.
type gtidRun struct {
	first binlog.GTID
	count int64
}

func (r *gtidRun) isFollowedBy(gtid binlog.GTID) bool {
	return r.first.GTIDPrefix == gtid.GTIDPrefix && r.first.Number+r.count == gtid.Number
}

// NewTracker returns a tracker for a stream that begins at start.
func NewTracker(start *ResumePoint) *Tracker {
	t := &Tracker{start: start, filesCreated: map[int64]uint32{}, prepared: map[binlog.Coordinates]binlog.Coordinates{}}
	if start.GTIDs != nil {
		t.gtids = start.GTIDs.Clone()
	}
	return t
}

// AddTransaction records a transaction's GTID. Call it for every transaction of the stream, whatever tables it changes.
func (t *Tracker) AddTransaction(transaction *binlog.Transaction) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch last := len(t.runs) - 1; {
	case t.gtids == nil || transaction.GTID.Number == 0:
		return nil
	case len(t.starts) == maxUncommitted:
		return errTrackerFull
	case last >= 0 && t.runs[last].isFollowedBy(transaction.GTID):
		t.runs[last].count++
	default:
		t.runs = append(t.runs, gtidRun{transaction.GTID, 1})
	}
	t.starts = append(t.starts, transaction.At)
	return t.err
}

// AddFile records that the stream has entered a file. The end of the previous file is zero for the first.
func (t *Tracker) AddFile(file int64, created uint32, previousEnd binlog.Coordinates) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.filesCreated[file] = created
	if previousEnd != (binlog.Coordinates{}) {
		t.fileEnds = append(t.fileEnds, previousEnd)
	}
}

func (t *Tracker) takeFileEnds() []binlog.Coordinates {
	t.mu.Lock()
	defer t.mu.Unlock()
	ends := t.fileEnds
	t.fileEnds = nil
	return ends
}

// AddXA records where an XA transaction starts, and where it is committed or rolled back, which is zero until then.
func (t *Tracker) AddXA(start, end binlog.Coordinates) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.prepared[start] = end
}

// lacks reports whether the stream has certainly not passed some of these transactions.
func (t *Tracker) lacks(some mysql.GTIDSet) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil || t.gtids.Contain(some) {
		return false
	}
	passed := t.gtids.Clone()
	for _, run := range t.runs {
		if err := passed.Update(run.first.Range(run.count)); err != nil {
			return false
		}
	}
	return !passed.Contain(some)
}

// Origin returns the origin for a checkpoint at a position, and forgets what only an earlier position would need.
func (t *Tracker) Origin(position source.Position) string {
	if position == t.start.Checkpoint.Position {
		return t.start.Checkpoint.Origin
	}
	_, at := SplitPosition(position)
	t.mu.Lock()
	defer t.mu.Unlock()
	o := origin{Server: t.start.Server.ID, FileCreated: t.filesCreated[at.File]}
	maps.DeleteFunc(t.filesCreated, func(file int64, _ uint32) bool { return file < at.File })
	for start, end := range t.prepared {
		if end != (binlog.Coordinates{}) && end.Before(at) {
			delete(t.prepared, start)
		} else if start.Before(at) && (o.Prepared == nil || start.Before(*o.Prepared)) {
			o.Prepared = &start
		}
	}
	t.advanceGTIDs(at)
	// No set is better than one that lacks a transaction, which would then be applied twice.
	if t.gtids != nil && t.err == nil {
		o.GTIDs = new(t.gtids.String())
	}
	return o.String()
}

// advanceGTIDs moves the transactions that start before some coordinates from runs into gtids.
func (t *Tracker) advanceGTIDs(to binlog.Coordinates) {
	included := 0
	for included < len(t.starts) && t.starts[included].Before(to) {
		run := &t.runs[0]
		count := int64(0)
		for count < run.count && t.starts[included].Before(to) {
			count++
			included++
		}
		t.err = errors.Join(t.err, t.gtids.Update(run.first.Range(count)))
		run.first.Number += count
		run.count -= count
		if run.count == 0 {
			t.runs = t.runs[1:]
		}
	}
	t.starts = slices.Clone(t.starts[included:])
}
