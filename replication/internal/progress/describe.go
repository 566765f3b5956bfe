package progress

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"serac/iceberg"
)

// Describe tells a caller who is waiting what for.
func (r Report) Describe() string {
	var running []string
	for _, name := range slices.SortedFunc(maps.Keys(r.Copies), iceberg.Name.Compare) {
		c := r.Copies[name]
		text := fmt.Sprintf("%q, %d rows", name, c.Rows)
		if left, known := c.TimeLeft(); known {
			fraction, _ := c.Fraction()
			text += fmt.Sprintf(", %.0f%%, about %s left", 100*fraction, left.Round(time.Second))
		}
		if c.WaitingFor != "" {
			text += ", waiting for " + c.WaitingFor
		}
		if !c.Done && (!c.Queued || running == nil) {
			running = append(running, text)
		}
	}
	switch {
	case running != nil:
		return "still copying " + strings.Join(running, "; ")
	case !r.Connected:
		return "still connecting"
	default:
		return fmt.Sprintf(
			"still waiting for the publisher or for a batch: received up to %s, with %d kB staged and a lag of %s",
			r.Received, r.StagedBytes>>10, r.Lag.Round(time.Second))
	}
}
