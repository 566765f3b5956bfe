package warehouse

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"serac/iceberg/store"
)

// object is a location, resolved to a bucket and a key.
type object struct {
	bucket        *store.Bucket
	key, location string
	// dir is the bucket's folder, if it is local.
	dir string
}

// failure explains an error of the bucket. It returns nil for nil.
func (o object) failure(action string, err error) error {
	if err == nil {
		return nil
	}
	return &FileError{action, o.location, o.bucket.Explain(err)}
}

// Location returns the URL of a path within the warehouse.
func (w *Warehouse) Location(path string) string { return w.root + "/" + path }

// Dir returns the folder of a local warehouse, or "" for one in an object store.
func (w *Warehouse) Dir() string { return w.dir }

// LocalPath returns a file's path on this machine, or "" if it is in an object store.
func (w *Warehouse) LocalPath(location string) (string, error) {
	if w.dir == "" || w.leaseFor(normalize(location)) != nil {
		return "", nil
	}
	path, err := w.pathFromRoot(location)
	if err != nil {
		return "", err
	}
	return filepath.Join(w.dir, path), nil
}

// locate refuses a location that is neither under the root nor in a vended folder. The action is for its errors.
func (w *Warehouse) locate(ctx context.Context, action, location string) (object, error) {
	normalized := normalize(location)
	_, key := store.Split(normalized)
	if lease := w.leaseFor(normalized); lease != nil {
		bucket, err := lease.Bucket(ctx)
		if err != nil {
			return object{}, &FileError{action, location, err}
		}
		return object{bucket: bucket, key: key, location: location}, bucket.CheckKey(key)
	}
	path, err := w.pathFromRoot(location)
	if err != nil {
		return object{}, err
	}
	if w.dir != "" {
		key = path
	}
	return object{w.bucket, key, location, w.dir}, w.bucket.CheckKey(key)
}

func (w *Warehouse) pathFromRoot(location string) (string, error) {
	path, inside := strings.CutPrefix(normalize(location), w.root+"/")
	if !inside || !filepath.IsLocal(path) {
		return "", fmt.Errorf("%s is outside the warehouse %s; "+
			"start Serac with the --data-dir and --warehouse that the table was made with", location, w.root)
	}
	return path, nil
}

// normalize undoes Hadoop's spellings, such as file:/path and s3a://, which Spark brings into a table's metadata.
func normalize(location string) string {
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
