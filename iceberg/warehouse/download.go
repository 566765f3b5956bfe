package warehouse

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"gocloud.dev/blob"

	"serac/iceberg/store"
)

const (
	// toTheEnd is the length of a range that has the rest of the file.
	toTheEnd     = -1
	listPageSize = 1000
)

// download is a range of a file on its way out of the warehouse.
type download struct {
	object
	reader *blob.Reader
	cancel context.CancelFunc
}

func (w *Warehouse) open(ctx context.Context, location string, offset, length int64) (*download, error) {
	for w.base != nil && !strings.HasPrefix(location, w.root+"/") {
		w = w.base
	}
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(stallTimeout, cancel).Stop()
	from, err := w.locate(ctx, "read", location)
	if err != nil {
		cancel()
		return nil, err
	}
	reader, err := from.bucket.NewRangeReader(ctx, from.key, offset, length, nil)
	if err == nil {
		return &download{from, reader, cancel}, nil
	}
	cancel()
	err = from.failure("read", err)
	if errors.Is(err, store.ErrTooShort) {
		return nil, Damaged(location, store.ErrTooShort)
	}
	return nil, err
}

func (d *download) Read(into []byte) (int, error) {
	defer time.AfterFunc(stallTimeout, d.cancel).Stop()
	n, err := d.reader.Read(into)
	if err == io.EOF { //nolint:errorlint // a broken connection may wrap it
		return n, err
	}
	return n, d.failure("read", err)
}

func (d *download) close() {
	d.reader.Close()
	d.cancel()
}

// Read returns the content of a small file.
func (w *Warehouse) Read(ctx context.Context, location string) ([]byte, error) {
	file, err := w.open(ctx, location, 0, toTheEnd)
	if err != nil {
		return nil, err
	}
	defer file.close()
	return io.ReadAll(file)
}

// Size returns the length of a file that is not empty.
func (w *Warehouse) Size(ctx context.Context, location string) (int64, error) {
	file, err := w.open(ctx, location, 0, 1)
	if err != nil {
		return 0, err
	}
	defer file.close()
	return file.reader.Size(), nil
}

type readerAtFunc func(into []byte, offset int64) (int, error)

func (f readerAtFunc) ReadAt(into []byte, offset int64) (int, error) { return f(into, offset) }

// ReaderAt returns a reader that makes one request for each read.
func (w *Warehouse) ReaderAt(ctx context.Context, location string) io.ReaderAt {
	return readerAtFunc(func(into []byte, offset int64) (int, error) {
		file, err := w.open(ctx, location, offset, int64(len(into)))
		if err != nil {
			return 0, err
		}
		defer file.close()
		if offset+int64(len(into)) > file.reader.Size() {
			return 0, Damaged(location, store.ErrTooShort)
		}
		return io.ReadFull(file, into)
	})
}

// Download copies a file to a path on this machine.
func (w *Warehouse) Download(ctx context.Context, location, path string) error {
	remote, err := w.open(ctx, location, 0, toTheEnd)
	if err != nil {
		return err
	}
	defer remote.close()
	local, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(local, remote)
	return errors.Join(err, local.Close())
}

// List returns the locations of all files under a folder, spelled as the folder is.
func (w *Warehouse) List(ctx context.Context, location string) (locations []string, err error) {
	location = strings.TrimRight(location, "/")
	folder, err := w.locate(ctx, "list", location)
	if err != nil {
		return nil, err
	}
	prefix := strings.TrimPrefix(folder.key+"/", "/")
	for token := blob.FirstPageToken; len(token) > 0; {
		var page []*blob.ListObject
		pageCtx, cancel := context.WithTimeout(ctx, stallTimeout)
		page, token, err = folder.bucket.ListPage(pageCtx, token, listPageSize, &blob.ListOptions{Prefix: prefix})
		cancel()
		if err != nil {
			return nil, folder.failure("list", err)
		}
		for _, file := range page {
			locations = append(locations, location+"/"+strings.TrimPrefix(file.Key, prefix))
		}
	}
	return locations, nil
}
