package faults

import (
	"sync/atomic"
	"testing"
	"time"

	"serac/internal/testbed"
	"serac/regress/harness/fixture"
	"serac/regress/harness/measure"
)

func BenchmarkGrowthOfLatency(b *testing.B) {
	j := newInjector(b, testbed.StartPostgres(b), testbed.StartS3(b))
	j.OnPublisher(fixture.OnTables(20, fixture.SmallTable) + fixture.AllTables)
	measure.TimeCopy(j.Pair)
	measure.TimeBatches(j.Pair, 1, fixture.OnTables(20, fixture.SmallChange))
	var requests atomic.Int64
	j.interfere(func(to storage, call func() error) error {
		if to == objectStore {
			requests.Add(1)
			time.Sleep(50 * time.Millisecond)
		}
		return call()
	})
	// These are too few batches to start a compaction, whose requests would count too.
	const count = 5
	measure.AtMost(b, 2, measure.TimeBatches(j.Pair, count, fixture.OnTables(20, fixture.SmallChange)),
		"seconds for a batch")
	b.Logf("requests for a batch: %d", requests.Load()/count)
	j.RequireEqual("t0", "t19")
}
