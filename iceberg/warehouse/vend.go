package warehouse

import (
	"context"
	"path/filepath"
	"strings"

	"serac/iceberg/store"
)

// Vend counts a folder of an object store as part of the warehouse. All access to it uses the FileIO properties that
// source returns, or Serac's own credentials if there are none among them.
//
// Source is called at the first access, before the credentials expire, and after a denial. It must not use the folder.
// Vending a folder again replaces the source and keeps the credentials. A local folder is ignored: a catalog
// does not get to choose where on this machine Serac writes.
func (w *Warehouse) Vend(folder string, source func(context.Context) (store.Properties, error)) {
	folder = strings.TrimRight(normalize(folder), "/")
	if strings.HasPrefix(folder, "file:") || !strings.Contains(folder, "://") {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if lease := w.vended[folder]; lease != nil {
		lease.SetSource(source)
		return
	}
	if w.vended == nil {
		w.vended = map[string]*store.Lease{}
	}
	origin, _ := store.Split(folder)
	w.vended[folder] = w.clouds.NewLease(origin, source)
}

// Unvend undoes Vend, so delete the folder first. Reads and uploads that have begun go on.
func (w *Warehouse) Unvend(folder string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.vended, strings.TrimRight(normalize(folder), "/"))
}

// leaseFor returns the lease of the innermost vended folder that is or holds a normalized location, or nil.
func (w *Warehouse) leaseFor(location string) *store.Lease {
	w.mu.RLock()
	defer w.mu.RUnlock()
	for end := len(location); end > 0; end = strings.LastIndexByte(location[:end], '/') {
		if lease := w.vended[location[:end]]; lease != nil && filepath.IsLocal("."+location[end:]) {
			return lease
		}
	}
	return nil
}
