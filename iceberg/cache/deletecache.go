package cache

import (
	"context"
	"os"
	"runtime"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"serac/iceberg"
	"serac/internal/task"
)

const (
	deleteCacheBytes = 64 << 20
	// entryBytes estimates what a map's entry or an empty bitmap takes.
	entryBytes = 256
)

// deleteCache keeps the contents of delete files, which never change, by location. The zero value is empty.
type deleteCache struct {
	mu        sync.Mutex
	contents  map[string]iceberg.Deletes
	usedBytes int
}

func memoryBytes(deletes iceberg.Deletes) int {
	bytes := entryBytes
	for location, positions := range deletes.All() {
		bytes += entryBytes + len(location) + int(positions.GetSizeInBytes())
	}
	return bytes
}

func (c *deleteCache) get(location string) (deletes iceberg.Deletes, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	deletes, found = c.contents[location]
	return deletes, found
}

// put evicts at random: scans read their files in the same order each time, which defeats evicting the oldest.
func (c *deleteCache) put(location string, deletes iceberg.Deletes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.contents == nil {
		c.contents = map[string]iceberg.Deletes{}
	}
	if _, found := c.contents[location]; found {
		return
	}
	c.contents[location] = deletes
	c.usedBytes += memoryBytes(deletes)
	for victim, content := range c.contents {
		if c.usedBytes <= deleteCacheBytes {
			break
		}
		delete(c.contents, victim)
		c.usedBytes -= memoryBytes(content)
	}
}

// DeletedPositions returns, for each data file, the positions that the delete files name.
func (c *Cache) DeletedPositions(ctx context.Context, data, deleteFiles []iceberg.File) ([]*roaring.Bitmap, error) {
	contents, err := c.contentsOf(ctx, deleteFiles)
	if err != nil {
		return nil, err
	}
	deleted := make([]*roaring.Bitmap, len(data))
	byLocation := make(map[string]*roaring.Bitmap, len(data))
	for i, file := range data {
		if byLocation[file.Location()] == nil {
			byLocation[file.Location()] = roaring.New()
		}
		deleted[i] = byLocation[file.Location()]
	}
	for _, content := range contents {
		for location, positions := range content.All() {
			if all := byLocation[location]; all != nil {
				all.Or(positions)
			}
		}
	}
	return deleted, nil
}

// contentsOf returns the files' contents in no order. Other queries share them, so they must not be changed.
func (c *Cache) contentsOf(ctx context.Context, deleteFiles []iceberg.File) (contents []iceberg.Deletes, err error) {
	var missing []iceberg.File
	for _, file := range deleteFiles {
		if content, found := c.deletes.get(file.Location()); found {
			contents = append(contents, content)
		} else {
			missing = append(missing, file)
		}
	}
	paths, release, err := c.Pin(ctx, missing)
	if err != nil {
		return nil, err
	}
	defer release()
	fresh := make([]iceberg.Deletes, len(missing))
	group, ctx := task.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range missing {
		group.Go(func() error {
			local, err := os.Open(paths[i])
			if err != nil {
				return err
			}
			defer local.Close()
			if err := fresh[i].AddFile(ctx, file, local); err != nil {
				return err
			}
			c.deletes.put(file.Location(), fresh[i])
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return append(contents, fresh...), nil
}
