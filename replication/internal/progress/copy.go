package progress

import (
	"sync"
	"time"
)

// Copy is how far a table's latest copy has come.
type Copy struct {
	// Expected is the source's guess, or 0.
	Rows, Expected int64
	// Began is when it was wanted while it is Queued, and afterwards when it began to read.
	Began        time.Time
	Queued, Done bool
	// WaitingFor is what holds it up at the source, or "".
	WaitingFor string

	// saved counts the rows from before Began.
	saved int64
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
	gained := fraction - float64(c.saved)/float64(max(c.Expected, 1))
	if !known || gained <= 0 {
		return 0, c.Done
	}
	return time.Duration(float64(time.Since(c.Began)) * (1 - fraction) / gained), true
}

// CopyTracker is a Copy that several goroutines keep up to date.
type CopyTracker struct {
	mu   sync.Mutex
	copy Copy
}

func (c *CopyTracker) change(edit func(*Copy)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.copy)
}

func (c *CopyTracker) read() Copy {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.copy
}

// Begin starts the count of rows afresh, from those that an earlier attempt has saved.
func (c *CopyTracker) Begin(expectedRows, savedRows int64) {
	c.change(func(c *Copy) { *c = Copy{Rows: savedRows, Expected: expectedRows, saved: savedRows, Began: time.Now()} })
}

// AddRowsOf is AddRows for a caller who learns only along the way how many there are.
func (c *CopyTracker) AddRowsOf(rows, expectedRows int64) {
	c.change(func(c *Copy) {
		c.Rows += rows
		c.Expected = expectedRows
	})
}

// AddRows counts rows that have been read.
func (c *CopyTracker) AddRows(rows int64) { c.change(func(c *Copy) { c.Rows += rows }) }

// Rows returns the count so far.
func (c *CopyTracker) Rows() int64 { return c.read().Rows }

// WaitFor shows what the copy waits for at the source, or "" at the end of the wait.
func (c *CopyTracker) WaitFor(what string) {
	c.change(func(c *Copy) { c.WaitingFor = what })
}

// Finish tells that all rows have been read.
func (c *CopyTracker) Finish() { c.change(func(c *Copy) { c.Done = true }) }
