package stream

// A dump that is restored with the log off leaves one trace: its tables have another time of creation. Many harmless
// statements change that time too, so it only counts if the stream has no statement about the table.

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
)

const (
	// The catalog may show the effect of a statement as late as catalogDelay after the log has it.
	catalogDelay = time.Second
	// A check that takes longer than slowCheck, as with many tables on MariaDB, is followed by a pause of so many
	// times its length.
	slowCheck   = 200 * time.Millisecond
	pauseFactor = 50
)

// creations has what is known of the times at which the tables were created, by their indexes.
// It is safe for concurrent use.
type creations struct {
	mu sync.Mutex
	// accepted has the times that differ from the review's, for which there was a statement.
	accepted map[int]string
	// mentioned is when the stream last had a statement that may yet explain another time.
	mentioned map[int]time.Time
	// unexplained is where the log ended when another time was first seen.
	unexplained map[int]source.Position
	nextCheck   time.Time
}

func newCreations() *creations {
	return &creations{
		accepted:    map[int]string{},
		mentioned:   map[int]time.Time{},
		unexplained: map[int]source.Position{},
	}
}

func (c *creations) mention(table int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mentioned[table] = time.Now()
}

func (c *creations) isDue() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.mentioned)+len(c.unexplained) > 0 || !time.Now().Before(c.nextCheck)
}

// CheckCreations fails with source.ErrChanged if a table has been created anew, and the stream has reached a position
// that would have shown a statement for that. It adds the fingerprints that need saving.
func (p *Plan) CheckCreations(
	ctx context.Context, conn *client.Conn, upTo source.Position, fingerprints map[int]json.RawMessage,
) error {
	if !p.creations.isDue() {
		return p.addCreations(fingerprints)
	}
	began := time.Now()
	times, err := catalog.NewSelection(p.Start.Server, p.Config).CreationTimes(ctx, conn)
	if err != nil {
		return err
	}
	p.creations.pace(time.Since(began))
	end, err := publisher.LogEnd(ctx, conn)
	if err != nil {
		return err
	}
	for _, t := range p.Tables {
		created, exists := times[t.History.Latest().Name]
		if !exists || t.IsLeaving() {
			continue
		}
		if since := p.creations.note(t, created, began, p.Start.Position(end)); since != "" && since <= upTo {
			return source.ErrChanged
		}
	}
	return p.addCreations(fingerprints)
}

func (c *creations) pace(took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if took > slowCheck {
		c.nextCheck = time.Now().Add(pauseFactor * took)
	}
}

// note takes the time that a check has found. If no statement explains it, it returns how far the log may have one.
func (c *creations) note(t *Table, created string, asked time.Time, logEnd source.Position) source.Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	known, isAccepted := c.accepted[t.Index]
	if !isAccepted {
		known = t.Now.Created
	}
	mentioned, isMentioned := c.mentioned[t.Index]
	if asked.Sub(mentioned) > catalogDelay {
		delete(c.mentioned, t.Index)
	}
	switch {
	case created == known:
		delete(c.unexplained, t.Index)
	case isMentioned:
		c.accepted[t.Index] = created
		delete(c.unexplained, t.Index)
	case c.unexplained[t.Index] == "":
		c.unexplained[t.Index] = logEnd
	}
	return c.unexplained[t.Index]
}

func (p *Plan) addCreations(fingerprints map[int]json.RawMessage) (err error) {
	p.creations.mu.Lock()
	defer p.creations.mu.Unlock()
	for index, created := range p.creations.accepted {
		now := *p.Tables[index].Now
		now.Created = created
		if fingerprints[index], err = json.Marshal(now); err != nil {
			return err
		}
	}
	return nil
}
