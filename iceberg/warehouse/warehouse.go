// Package warehouse reads and writes the files of all tables by their locations, in a local folder or an object store.
// It knows nothing of their contents.
package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/uuid"
	"gocloud.dev/blob/fileblob"

	"serac/iceberg/store"
	"serac/internal/durable"
	"serac/internal/outage"
	"serac/internal/task"
	"serac/internal/tempspace"
)

// stallTimeout ends a request to a store that has stopped answering. No request moves more than a few parts.
const stallTimeout = 2 * time.Minute

// ConcurrentRequests bounds the reads or writes that one operation has under way.
const ConcurrentRequests = 8

// checkTimeout bounds each later check of a warehouse that was unavailable at the start.
const checkTimeout = 30 * time.Second

// Warehouse is the folder or bucket prefix that holds all tables, and the folders that a catalog has vended.
type Warehouse struct {
	// SpillDir is the local folder in which rows are sorted, or "" for the system's.
	SpillDir string
	// TempSpace, unless it is nil, counts and bounds what those sorts write.
	TempSpace *tempspace.Budget

	bucket *store.Bucket
	// root starts every location that is not vended. It has no query string and no final slash.
	root string
	// dir is the folder of a local warehouse, and opened is what was there at the start.
	dir    string
	opened fs.FileInfo
	// base is set in the result of Over. Locations that are not under root are read from there.
	base *Warehouse
	// startError is why the check at the start got no answer, or nil.
	startError error

	clouds store.Clouds
	mu     sync.RWMutex
	vended map[string]*store.Lease
}

// Open opens a folder, or a URL with gocloud's parameters, and makes sure that it can be used.
// A store that is unavailable is no error; see AwaitStore.
func Open(ctx context.Context, address string) (*Warehouse, error) {
	w := &Warehouse{}
	if err := w.connect(ctx, address); err != nil {
		return nil, err
	}
	err := w.checkWithin(ctx, outage.StartTimeout)
	if outage.Is(err) {
		w.startError = err
	} else if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// AwaitStore repeats the check of a store that was unavailable at the start, and logs the outcome.
// No other call waits for it.
func (w *Warehouse) AwaitStore(ctx context.Context) {
	if w.startError == nil {
		return
	}
	err := outage.Await(ctx, "the warehouse", w.startError, func(ctx context.Context) error {
		return w.checkWithin(ctx, checkTimeout)
	})
	if err != nil && ctx.Err() == nil {
		slog.Error("the warehouse's store is back, and refuses Serac", "error", err)
	}
}

func (w *Warehouse) checkWithin(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := w.check(ctx)
	// Serac has to run on a full disk, so that tables can be dropped.
	if err == nil || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return nil
	}
	return fmt.Errorf("the warehouse cannot be used: %w; %s", err, w.bucket.Advice(err))
}

func (w *Warehouse) connect(ctx context.Context, address string) error {
	if !strings.Contains(address, "://") {
		return w.openFolder(address)
	}
	parsed, err := url.Parse(address)
	switch {
	case err != nil:
		// The outer error repeats the URL, which may hold a secret.
		return fmt.Errorf("the warehouse is not a valid URL: %w", errors.Unwrap(err))
	case parsed.Scheme == "file" && parsed.User == nil && parsed.Host == "" && parsed.RawQuery == "" &&
		parsed.Fragment == "":
		return w.openFolder(parsed.Path)
	case store.Serves(parsed.Scheme) && parsed.Host != "" && parsed.Fragment == "":
		return w.openBucket(ctx, parsed)
	default:
		return errors.New("the warehouse must be a folder, file:///absolute/path, s3://bucket/prefix, " +
			"gs://bucket/prefix or azblob://container/prefix")
	}
}

// CheckPath refuses what readers would take for a query, a fragment or a pattern: they do not agree on
// whether locations are escaped, so ours never are.
func CheckPath(path string) error {
	const special = `?#*[\`
	if strings.ContainsAny(path, special) {
		return fmt.Errorf("the warehouse path %q has one of the characters %s, which Iceberg readers misread; "+
			"choose another with --warehouse", path, special)
	}
	return nil
}

func (w *Warehouse) openFolder(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := CheckPath(dir); err != nil {
		return err
	}
	w.root = "file://" + dir
	w.dir = dir
	w.bucket = &store.Bucket{}
	options := &fileblob.Options{CreateDir: true, NoTempDir: true, Metadata: fileblob.MetadataDontWrite}
	w.bucket.Bucket, err = fileblob.OpenBucket(dir, options)
	if err != nil {
		return fmt.Errorf("open the warehouse: %w; %s", err, w.bucket.Advice(err))
	}
	w.opened, err = os.Stat(dir)
	return errors.Join(err, durable.Sync(filepath.Dir(dir)))
}

func (w *Warehouse) openBucket(ctx context.Context, address *url.URL) (err error) {
	prefix := strings.Trim(address.Path, "/")
	if address.Query().Has("prefix") {
		return fmt.Errorf("write the warehouse's prefix as its path: %s://bucket/prefix", address.Scheme)
	}
	if prefix != "" && !fs.ValidPath(prefix) || prefix == "." {
		return fmt.Errorf(`the warehouse path %q has an empty part, "." or "..", which Iceberg readers misread; `+
			`choose another with --warehouse`, prefix)
	}
	if err := CheckPath(prefix); err != nil {
		return err
	}
	w.bucket, err = w.clouds.OpenHome(ctx, address)
	if err != nil {
		return fmt.Errorf("open the warehouse: %w", err)
	}
	if err := w.bucket.CheckKey(prefix); err != nil {
		return fmt.Errorf("open the warehouse: %w", err)
	}
	w.root = strings.TrimSuffix(w.bucket.Origin()+"/"+prefix, "/")
	return nil
}

// check lists, writes, reads and deletes once. The name is random, since other servers may be checking too.
func (w *Warehouse) check(ctx context.Context) error {
	location := w.Location("serac.check-" + uuid.NewString())
	// The listing comes first, since GCS's client retries a write for as long as it may.
	if _, err := w.List(ctx, location); err != nil {
		return err
	}
	if err := w.Write(ctx, location, []byte("Serac checks that it can write here.\n")); err != nil {
		return err
	}
	_, err := w.Read(ctx, location)
	return cmp.Or(err, w.Delete(ctx, location))
}

// ReaderProperties tell another engine what locations leave out, under Iceberg's names. They hold no credential.
func (w *Warehouse) ReaderProperties() map[string]string { return w.bucket.ReaderProperties() }

// Close releases the connection to the store.
func (w *Warehouse) Close() error { return w.bucket.Close() }

// Probe reads a small file and writes it back, to see whether the warehouse as a whole works.
func (w *Warehouse) Probe(ctx context.Context, location string) error {
	content, err := w.Read(ctx, location)
	if err != nil {
		return err
	}
	return w.Write(ctx, location, content)
}

// Over returns a warehouse for temporary files. It writes to this local one without syncing, and can also read base.
func (w *Warehouse) Over(base *Warehouse) *Warehouse {
	return &Warehouse{bucket: w.bucket, root: w.root, dir: w.dir, opened: w.opened, base: base}
}

// InParallel calls work for 0 to count-1, ConcurrentRequests at a time. The first error cancels the other calls.
func InParallel(ctx context.Context, count int, work func(context.Context, int) error) error {
	group, ctx := task.WithContext(ctx)
	group.SetLimit(ConcurrentRequests)
	for i := range count {
		group.Go(func() error { return work(ctx, i) })
	}
	return group.Wait()
}
