// Package iceberg writes and reads Apache Iceberg v2 tables: their files in a warehouse, their snapshots,
// and the embedded catalog in which one transaction moves many tables.
package iceberg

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
	"serac/internal/tempspace"
)

// stallTimeout ends a request to a store that has stopped answering. No request moves more than a few parts.
const stallTimeout = 2 * time.Minute

// checkTimeout bounds each later check of a warehouse that was away at the start.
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
	// beneath is set for a draft's warehouse, which reads from there what is not its own.
	beneath *Warehouse
	// away is why the check at the start got no answer, or nil.
	away error

	clouds store.Clouds
	mu     sync.RWMutex
	vended map[string]*store.Lease
}

// OpenWarehouse opens a folder, or a URL with gocloud's parameters, and makes sure that it can be used.
// A store that is away is no error; see AwaitStore.
func OpenWarehouse(ctx context.Context, address string) (*Warehouse, error) {
	w := &Warehouse{}
	if err := w.connect(ctx, address); err != nil {
		return nil, err
	}
	err := w.checkWithin(ctx, outage.StartPatience)
	if outage.Is(err) {
		w.away = err
	} else if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// AwaitStore repeats the check of a store that was away at the start, and logs the outcome. No other call waits for it.
func (w *Warehouse) AwaitStore(ctx context.Context) {
	if w.away == nil {
		return
	}
	err := outage.Await(ctx, "the warehouse", w.away, func(ctx context.Context) error { return w.checkWithin(ctx, checkTimeout) })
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
	case parsed.Scheme == "file" && parsed.User == nil && parsed.Host == "" && parsed.RawQuery == "" && parsed.Fragment == "":
		return w.openFolder(parsed.Path)
	case store.Serves(parsed.Scheme) && parsed.Host != "" && parsed.Fragment == "":
		return w.openBucket(ctx, parsed)
	default:
		return errors.New("the warehouse must be a folder, file:///absolute/path, s3://bucket/prefix, gs://bucket/prefix or azblob://container/prefix")
	}
}

// checkPath refuses what readers would take for a query, a fragment or a pattern: they do not agree on
// whether locations are escaped, so ours never are.
func checkPath(path string) error {
	const special = `?#*[\`
	if strings.ContainsAny(path, special) {
		return fmt.Errorf("the warehouse path %q has one of the characters %s, which Iceberg readers misread; choose another with --warehouse", path, special)
	}
	return nil
}

func (w *Warehouse) openFolder(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := checkPath(dir); err != nil {
		return err
	}
	w.root, w.dir, w.bucket = "file://"+dir, dir, &store.Bucket{}
	w.bucket.Bucket, err = fileblob.OpenBucket(dir, &fileblob.Options{CreateDir: true, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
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
		return fmt.Errorf(`the warehouse path %q has an empty part, "." or "..", which Iceberg readers misread; choose another with --warehouse`, prefix)
	}
	if err := checkPath(prefix); err != nil {
		return err
	}
	if w.bucket, err = w.clouds.OpenHome(ctx, address); err == nil {
		err = w.bucket.CheckKey(prefix)
	}
	if err != nil {
		return fmt.Errorf("open the warehouse: %w", err)
	}
	w.root = strings.TrimSuffix(w.bucket.Origin()+"/"+prefix, "/")
	return nil
}

// check does once what Serac will need to do. Other servers may be checking too.
func (w *Warehouse) check(ctx context.Context) error {
	location := w.Location("serac.check-" + uuid.NewString())
	// The listing comes first, since GCS's client retries a write for as long as it may.
	if err := w.list(ctx, location, func(string) error { return nil }); err != nil {
		return err
	}
	if err := w.Write(ctx, location, []byte("Serac checks that it can write here.\n")); err != nil {
		return err
	}
	_, err := w.read(ctx, location)
	return cmp.Or(err, w.Delete(ctx, location))
}

// ReaderProperties tell another engine what locations leave out, under Iceberg's names. They hold no credential.
func (w *Warehouse) ReaderProperties() map[string]string { return w.bucket.ReaderProperties() }

// Close releases the connection to the store.
func (w *Warehouse) Close() error { return w.bucket.Close() }

// Location returns the URL of a path within the warehouse.
func (w *Warehouse) Location(path string) string { return w.root + "/" + path }

// respell undoes Hadoop's habits, such as file:/path and s3a://, which Spark brings into a table's metadata.
func respell(location string) string {
	switch scheme, rest, _ := strings.Cut(location, ":/"); scheme {
	case "file":
		return "file:///" + strings.TrimLeft(rest, "/")
	case "s3a", "s3n":
		return "s3:/" + rest
	case "abfs", "wasb", "wasbs":
		return "abfss:/" + strings.Replace(rest, ".blob.core.", ".dfs.core.", 1)
	default:
		return location
	}
}

// key returns a location's path from the root.
func (w *Warehouse) key(location string) (string, error) {
	key, inside := strings.CutPrefix(respell(location), w.root+"/")
	if !inside || !filepath.IsLocal(key) {
		return "", fmt.Errorf("%s is outside the warehouse %s; start Serac with the --data-dir and --warehouse that the table was made with", location, w.root)
	}
	return key, nil
}

const listPageSize = 1000
