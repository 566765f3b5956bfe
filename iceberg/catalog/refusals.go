package catalog

import (
	"context"
	"errors"

	"serac/iceberg"
	"serac/iceberg/catalog/internal/external"
)

// A catalog's refusal does not say how far it reaches: a 403 may be about one table's grants or about Serac's login.
// Stopping every table for a fault that one change in the catalog mends would cost a copy of each. So a refusal
// is a TableError only if the catalog takes the same kind of call for another table.

// IsRefusal reports whether the external catalog has turned something down, and will do so again.
func IsRefusal(err error) bool { return errors.Is(err, external.ErrRefused) }

// maxProbes bounds the other tables that are tried.
const maxProbes = 8

// tableRefusal is the refusal of a call about one table, before it is known whether other tables are refused too.
type tableRefusal struct {
	name iceberg.Name
	err  error
	// probe makes that kind of call for another table, and changes nothing.
	probe func(ctx context.Context, other iceberg.Name) error
}

func (r *tableRefusal) Error() string { return (&iceberg.TableError{Name: r.name, Err: r.err}).Error() }

func (r *tableRefusal) Unwrap() error { return r.err }

// failureOf names the table in the error of a call about it. It returns nil for nil.
func failureOf(name iceberg.Name, err error, probe func(context.Context, iceberg.Name) error) error {
	if IsRefusal(err) {
		return &tableRefusal{name, err, probe}
	}
	return named(name, err)
}

// blame turns a refusal into a TableError if it concerns only its table.
// The caller must have no name locked, since a probe may lock one.
func (f *follower) blame(ctx context.Context, cause error) error {
	refusal, ok := errors.AsType[*tableRefusal](cause)
	if !ok {
		return cause
	}
	state, err := f.local.state(ctx)
	if err != nil {
		return cause
	}
	tried := 0
	for other := range state.Names() {
		if other == refusal.name {
			continue
		}
		err := refusal.probe(ctx, other)
		if err == nil {
			return &iceberg.TableError{Name: refusal.name, Err: refusal.err}
		}
		tried++
		if tried == maxProbes || !IsRefusal(err) && !errors.Is(err, errAlsoMissing) {
			break
		}
	}
	return cause
}

var errAlsoMissing = errors.New("the catalog does not have that table either")

func (f *follower) probeLoad(ctx context.Context, other iceberg.Name) error {
	entry, err := f.client.Load(ctx, external.Name(other))
	if err == nil && entry.Location == "" {
		return errAlsoMissing
	}
	return err
}

// probeCommit sends a commit without updates.
func (f *follower) probeCommit(ctx context.Context, other iceberg.Name) error {
	return f.local.names.During(ctx, []iceberg.Name{other}, func() error {
		entry, err := f.client.Load(ctx, external.Name(other))
		if err != nil {
			return err
		}
		version, err := f.versionOf(ctx, other, entry, nil)
		if err != nil || version == nil {
			return errAlsoMissing
		}
		_, err = f.client.Commit(ctx, []external.Move{newMove(version, version)})
		return err
	})
}

func (f *follower) probeCredentials(ctx context.Context, other iceberg.Name) error {
	_, err := f.vendor.Credentials(ctx, external.Name(other))
	return err
}
