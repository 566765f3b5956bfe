// Package cache keeps near what queries read: a warehouse's files on the local disk, and position deletes in memory.
package cache

import (
	"container/list"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"serac/iceberg"
	"serac/iceberg/warehouse"
)

// ErrFull means that the files in use would not fit into the cache together.
var ErrFull = errors.New("the file cache is too small")

// Cache gives local paths to a warehouse's files. It downloads remote ones into a folder of bounded size,
// and evicts those that were used least recently. It is safe for concurrent use.
type Cache struct {
	warehouse  *warehouse.Warehouse
	dir        string
	limitBytes int64
	deletes    deleteCache

	mu      sync.Mutex
	entries map[string]*cachedFile
	// idle has the entries that nobody pins, from the least to the most recently used.
	idle      list.List
	usedBytes int64
}

type cachedFile struct {
	file iceberg.File
	path string
	pins int
	// idle is the entry's element of Cache.idle while nobody pins it.
	idle *list.Element
	// state holds whether the file has been downloaded. Taking the value out locks the file.
	state chan bool
}

// New returns a cache in a folder, which it empties.
func New(w *warehouse.Warehouse, dir string, limitBytes int64) (*Cache, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	if w.Dir() == "" {
		if err := warehouse.CheckPath(dir); err != nil {
			return nil, err
		}
	}
	c := &Cache{warehouse: w, dir: dir, limitBytes: limitBytes, entries: map[string]*cachedFile{}}
	return c, os.MkdirAll(dir, 0o700)
}

// Dirs returns the folders that hold all the paths that Pin returns.
func (c *Cache) Dirs() []string {
	if local := c.warehouse.Dir(); local != "" {
		return []string{c.dir, local}
	}
	return []string{c.dir}
}

// Pin returns the files' paths, which stay valid until release is called. Local files are not copied.
func (c *Cache) Pin(ctx context.Context, files []iceberg.File) (paths []string, release func(), err error) {
	paths = make([]string, len(files))
	var remote []iceberg.File
	for i, file := range files {
		paths[i], err = c.warehouse.LocalPath(file.Location())
		if err != nil {
			return nil, nil, err
		}
		if paths[i] == "" {
			paths[i] = c.pathOf(file)
			remote = append(remote, file)
		}
	}
	if len(remote) == 0 {
		return paths, func() {}, nil
	}
	// New skips this check for a local warehouse, which may never need the folder.
	if err := warehouse.CheckPath(c.dir); err != nil {
		return nil, nil, err
	}
	pinned, err := c.reserve(remote)
	if err != nil {
		c.unpin(pinned)
		return nil, nil, err
	}
	err = warehouse.InParallel(ctx, len(pinned), func(ctx context.Context, i int) error {
		return c.fill(ctx, pinned[i])
	})
	if err != nil {
		c.unpin(pinned)
		return nil, nil, err
	}
	return paths, func() { c.unpin(pinned) }, nil
}

func (c *Cache) pathOf(file iceberg.File) string {
	return filepath.Join(c.dir, fmt.Sprintf("%x.parquet", sha256.Sum256([]byte(file.Location()))))
}

// reserve pins the files and makes room for them. The caller must unpin the result, even after an error.
func (c *Cache) reserve(files []iceberg.File) (pinned []*cachedFile, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, file := range files {
		entry := c.entries[file.Location()]
		if entry == nil {
			entry = &cachedFile{file: file, path: c.pathOf(file), state: make(chan bool, 1)}
			entry.state <- false
			c.entries[file.Location()] = entry
			c.usedBytes += file.Bytes()
		} else if entry.pins == 0 {
			c.idle.Remove(entry.idle)
		}
		entry.pins++
		pinned = append(pinned, entry)
	}
	for c.usedBytes > c.limitBytes {
		if c.idle.Len() == 0 {
			return pinned, fmt.Errorf("%w: running queries need %d MB, and it holds %d MB",
				ErrFull, c.usedBytes>>20, c.limitBytes>>20)
		}
		oldest, _ := c.idle.Remove(c.idle.Front()).(*cachedFile)
		delete(c.entries, oldest.file.Location())
		c.usedBytes -= oldest.file.Bytes()
		if err := os.RemoveAll(oldest.path); err != nil {
			return pinned, err
		}
	}
	return pinned, nil
}

func (c *Cache) unpin(entries []*cachedFile) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range entries {
		entry.pins--
		if entry.pins == 0 {
			entry.idle = c.idle.PushBack(entry)
		}
	}
}

// fill downloads a file, unless another query has done so.
func (c *Cache) fill(ctx context.Context, entry *cachedFile) (err error) {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case downloaded := <-entry.state:
		if !downloaded {
			err = c.warehouse.Download(ctx, entry.file.Location(), entry.path)
		}
		entry.state <- err == nil
		return err
	}
}
