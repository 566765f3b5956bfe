package apply

import (
	"sync"
	"sync/atomic"
	"time"

	"serac/iceberg"
	"serac/replication/source"
)

// Progress is how far a subscription has come, across its sessions. It is safe for concurrent use.
type Progress struct {
	mu     sync.Mutex
	report Report
	// receiver and desk are nil between sessions.
	receiver *receiver
	desk     *liveDesk
	copies   map[iceberg.Name]*copyProgress
}

// Report is a reading of a Progress. Its counts start at zero with the server.
type Report struct {
	Connected  bool
	Received   source.Position
	ReceivedAt time.Time
	// CommittedAt is the end of the last batch, even of one that had nothing to write.
	CommittedAt time.Time
	// Lag is the age of the oldest transaction that is known not to be committed. Without a connection it is
	// at least the time since the last batch.
	Lag         time.Duration
	StagedBytes int64
	// WaitingFor is what holds up all batches at the source, or "".
	WaitingFor string
	// Changes counts those that were committed, and the other two those that a partial replica had no row for.
	Changes, MissedUpdates, MissedDeletes int64
	Copies                                map[iceberg.Name]Copy

	oldestPending time.Time
}

// Copy is a table's copy, from when it is wanted until another is.
type Copy struct {
	// Expected is the source's guess, or 0.
	Rows, Expected int64
	// Began is when it was wanted while it is Queued, and afterwards when it began to read.
	Began        time.Time
	Queued, Done bool
	// WaitingFor is what holds it up at the source, or "".
	WaitingFor string
}

// copyProgress is a Copy that several goroutines keep up to date.
type copyProgress struct {
	// waits counts the times that the source has told of one.
	waits atomic.Int64

	mu   sync.Mutex
	copy Copy
}

func (c *copyProgress) change(edit func(*Copy)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.copy)
}

func (c *copyProgress) read() Copy {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.copy
}

func (c *copyProgress) addRows(rows int64) { c.change(func(c *Copy) { c.Rows += rows }) }

func (c *copyProgress) waitFor(what string) {
	c.waits.Add(1)
	c.change(func(c *Copy) { c.WaitingFor = what })
}

// Fraction returns how much of the table has been read, if that can be told.
func (c Copy) Fraction() (_ float64, known bool) {
	const nearlyAll = 0.99
	if c.Done {
		return 1, true
	}
	return min(float64(c.Rows)/float64(max(c.Expected, 1)), nearlyAll), c.Expected > 0
}

// TimeLeft goes by the rate so far.
func (c Copy) TimeLeft() (_ time.Duration, known bool) {
	fraction, known := c.Fraction()
	if !known || fraction == 0 {
		return 0, false
	}
	return time.Duration(float64(time.Since(c.Began)) * (1 - fraction) / fraction), true
}

// Report reads the progress.
func (p *Progress) Report() Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.readReceiver()
	r := p.report
	r.Copies = map[iceberg.Name]Copy{}
	for name, c := range p.copies {
		r.Copies[name] = c.read()
	}
	if !r.oldestPending.IsZero() {
		r.Lag = max(0, time.Since(r.oldestPending))
	}
	if !r.Connected && !r.CommittedAt.IsZero() {
		r.Lag = max(r.Lag, time.Since(r.CommittedAt))
	}
	return r
}

func (p *Progress) readReceiver() {
	if p.receiver != nil {
		p.receiver.describe(&p.report)
	}
}

func (p *Progress) change(edit func(*Report)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(&p.report)
}

func (p *Progress) connect(r *receiver, desk *liveDesk) {
	p.change(func(report *Report) { p.receiver, p.desk, report.Connected = r, desk, true })
}

func (p *Progress) disconnect() {
	p.change(func(report *Report) {
		if p.readReceiver(); p.desk != nil {
			close(p.desk.closed)
		}
		p.receiver, p.desk, report.Connected, report.StagedBytes = nil, nil, false, 0
	})
}

func (p *Progress) forgetCopy(name iceberg.Name) { p.change(func(*Report) { delete(p.copies, name) }) }

func (p *Progress) queueCopy(name iceberg.Name) *copyProgress {
	c := &copyProgress{copy: Copy{Began: time.Now(), Queued: true}}
	p.change(func(*Report) {
		if p.copies == nil {
			p.copies = map[iceberg.Name]*copyProgress{}
		}
		p.copies[name] = c
	})
	return c
}
