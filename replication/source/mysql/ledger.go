package mysql

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/replication/source/mysql/internal/binlog"
)

// mostUncommitted transactions take 128 MiB in a ledger.
const mostUncommitted = 8 << 20

var errLedgerFull = errors.New("more transactions wait for a commit than Serac keeps GTIDs for")

// ledger gives the origin of any position that the stream has passed since the last commit. It is safe for concurrent use.
type ledger struct {
	mu     sync.Mutex
	server string
	// gtids is nil if they are not kept. The runs come after them, and starts has the place of each of their transactions.
	gtids  mysql.GTIDSet
	runs   []gtidRun
	starts []binlog.Place
	stamps map[int64]uint32
	// left has the ends of the files that the stream has left since takeLeft.
	left []binlog.Place
	// prepared has the start of each XA transaction, and that of the one which ended it, or zero.
	prepared map[binlog.Place]binlog.Place
	err      error
}

type gtidRun struct {
	first binlog.GTID
	count int64
}

func (l *ledger) add(t *binlog.Transaction) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch last := len(l.runs) - 1; {
	case l.gtids == nil || t.GTID.Number == 0:
		return nil
	case len(l.starts) == mostUncommitted:
		return errLedgerFull
	case last >= 0 && l.runs[last].first.Series == t.GTID.Series && l.runs[last].first.Number+l.runs[last].count == t.GTID.Number:
		l.runs[last].count++
	default:
		l.runs = append(l.runs, gtidRun{t.GTID, 1})
	}
	l.starts = append(l.starts, t.At)
	return l.err
}

// noteFile also takes the last place in the file before it, which is zero for the first.
func (l *ledger) noteFile(file int64, stamp uint32, left binlog.Place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stamps[file] = stamp; left != (binlog.Place{}) {
		l.left = append(l.left, left)
	}
}

func (l *ledger) takeLeft() (left []binlog.Place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	left, l.left = l.left, nil
	return left
}

func (l *ledger) noteXA(start, end binlog.Place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.prepared[start] = end
}

// lacks reports whether the stream is known not to have passed all of some transactions.
func (l *ledger) lacks(some mysql.GTIDSet) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil || l.gtids.Contain(some) {
		return false
	}
	passed := l.gtids.Clone()
	for _, run := range l.runs {
		if passed.Update(run.first.Range(run.count)) != nil {
			return false
		}
	}
	return !passed.Contain(some)
}

// originAt forgets what only an earlier place would need.
func (l *ledger) originAt(at binlog.Place) origin {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := origin{Server: l.server, Stamp: l.stamps[at.File]}
	maps.DeleteFunc(l.stamps, func(file int64, _ uint32) bool { return file < at.File })
	for start, end := range l.prepared {
		if end != (binlog.Place{}) && end.Before(at) {
			delete(l.prepared, start)
		} else if start.Before(at) && (o.Prepared == nil || start.Before(*o.Prepared)) {
			o.Prepared = &start
		}
	}
	included := 0
	for included < len(l.starts) && l.starts[included].Before(at) {
		run := &l.runs[0]
		count := int64(0)
		for ; count < run.count && l.starts[included].Before(at); count++ {
			included++
		}
		l.err = errors.Join(l.err, l.gtids.Update(run.first.Range(count)))
		if run.first.Number, run.count = run.first.Number+count, run.count-count; run.count == 0 {
			l.runs = l.runs[1:]
		}
	}
	// A set that lacks a transaction would have it applied twice.
	if l.starts = slices.Clone(l.starts[included:]); l.gtids != nil && l.err == nil {
		o.GTIDs = new(l.gtids.String())
	}
	return o
}
