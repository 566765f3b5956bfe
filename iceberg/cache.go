package iceberg

import (
	"container/list"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"serac/internal/task"
)

// ErrCacheFull means that the files in use would not fit into the cache together.
var ErrCacheFull = errors.New("the file cache is too small")

// Cache gives local paths to a warehouse's files. It downloads remote ones into a folder of bounded size,
// and evicts those that were used least recently. It is safe for concurrent use.
type Cache struct {
	warehouse  *Warehouse
	dir        string
	limitBytes int64
	deletes    deleteCache

	mu        sync.Mutex
	entries   map[string]*cachedFile
	idle      list.List
	usedBytes int64
}

type cachedFile struct {
	file File
	path string
	pins int
	// idle is the entry's place in Cache.idle while nobody pins it.
	idle *list.Element
	// state holds whether the file has been downloaded. Taking the value out locks the file.
	state chan bool
}

// NewCache starts with an empty folder.
func NewCache(warehouse *Warehouse, dir string, limitBytes int64) (*Cache, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	if warehouse.dir == "" {
		if err := checkPath(dir); err != nil {
			return nil, err
		}
	}
	return &Cache{warehouse: warehouse, dir: dir, limitBytes: limitBytes, entries: map[string]*cachedFile{}}, os.MkdirAll(dir, 0o700)
}

// Dirs returns the folders that all paths are in.
func (c *Cache) Dirs() []string {
	if c.warehouse.dir != "" {
		return []string{c.dir, c.warehouse.dir}
	}
	return []string{c.dir}
}

// Pin returns the files' paths, which stay valid until release is called. Local files are read in place.
func (c *Cache) Pin(ctx context.Context, files []File) (paths []string, release func(), err error) {
	paths = make([]string, len(files))
	var remote []File
	for i, file := range files {
		if c.warehouse.dir == "" || c.warehouse.leaseFor(respell(file.Location())) != nil {
			remote, paths[i] = append(remote, file), c.pathOf(file)
			continue
		}
		key, err := c.warehouse.key(file.Location())
		if err != nil {
			return nil, nil, err
		}
		paths[i] = filepath.Join(c.warehouse.dir, key)
	}
	if len(remote) == 0 {
		return paths, func() {}, nil
	}
	// NewCache has left this open for a local warehouse, which may never need the folder.
	if err := checkPath(c.dir); err != nil {
		return nil, nil, err
	}
	pinned, err := c.reserve(remote)
	release = func() { c.unpin(pinned) }
	if err == nil {
		group, ctx := task.WithContext(ctx)
		group.SetLimit(concurrentRequests)
		for _, entry := range pinned {
			group.Go(func() error { return c.fill(ctx, entry) })
		}
		err = group.Wait()
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return paths, release, nil
}

func (c *Cache) pathOf(file File) string {
	return filepath.Join(c.dir, fmt.Sprintf("%x.parquet", sha256.Sum256([]byte(file.Location()))))
}

// reserve pins the files and makes room for them. It returns what it pinned, with an error too.
func (c *Cache) reserve(files []File) (pinned []*cachedFile, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, file := range files {
		entry := c.entries[file.Location()]
		if entry == nil {
			entry = &cachedFile{file: file, path: c.pathOf(file), state: make(chan bool, 1)}
			entry.state <- false
			c.entries[file.Location()] = entry
			c.usedBytes += file.entry.FileSizeBytes()
		} else if entry.pins == 0 {
			c.idle.Remove(entry.idle)
		}
		entry.pins++
		pinned = append(pinned, entry)
	}
	for c.usedBytes > c.limitBytes {
		if c.idle.Len() == 0 {
			return pinned, fmt.Errorf("%w: running queries need %d MB, and it holds %d MB", ErrCacheFull, c.usedBytes>>20, c.limitBytes>>20)
		}
		oldest, _ := c.idle.Remove(c.idle.Front()).(*cachedFile)
		delete(c.entries, oldest.file.Location())
		c.usedBytes -= oldest.file.entry.FileSizeBytes()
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
		if entry.pins--; entry.pins == 0 {
			entry.idle = c.idle.PushBack(entry)
		}
	}
}

func (c *Cache) fill(ctx context.Context, entry *cachedFile) (err error) {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case downloaded := <-entry.state:
		if !downloaded {
			err = c.download(ctx, entry)
		}
		entry.state <- err == nil
		return err
	}
}

func (c *Cache) download(ctx context.Context, entry *cachedFile) error {
	remote, err := c.warehouse.open(ctx, entry.file.Location(), 0, toTheEnd)
	if err != nil {
		return err
	}
	defer remote.close()
	local, err := os.Create(entry.path)
	if err != nil {
		return err
	}
	_, err = io.Copy(local, remote)
	return errors.Join(err, local.Close())
}
