package iceberg

import (
	"context"
	"errors"

	"serac/iceberg/internal/external"
)

// A catalog's refusal does not say how far it reaches: a 403 may be about one table's grants or about Serac's login.
// Stopping every table for a fault that one change in the catalog mends would cost a copy of each. So a refusal
// is a TableError only if the catalog takes the same kind of call for another table.

// maxWitnesses bounds the other tables that are tried.
const maxWitnesses = 8

// tableRefusal is the refusal of a call about one table, whose reach is not known yet.
type tableRefusal struct {
	name Name
	err  error
	// probe makes that kind of call for another table, and changes nothing.
	probe func(ctx context.Context, witness Name) error
}

func (r *tableRefusal) Error() string { return (&TableError{r.name, r.err}).Error() }

func (r *tableRefusal) Unwrap() error { return r.err }

// failureOf names the table in the error of a call about it. It takes nil too.
func failureOf(name Name, err error, probe func(context.Context, Name) error) error {
	if IsCatalogRefusal(err) {
		return &tableRefusal{name, err, probe}
	}
	return named(name, err)
}

// blame turns a refusal into a TableError if it concerns only its table. The caller must hold no name that the probe takes.
func (c *Catalog) blame(ctx context.Context, cause error) error {
	refusal, ok := errors.AsType[*tableRefusal](cause)
	if !ok {
		return cause
	}
	view, err := c.View(ctx)
	if err != nil {
		return cause
	}
	tried := 0
	for witness := range view.Names() {
		if witness == refusal.name {
			continue
		}
		err := refusal.probe(ctx, witness)
		if err == nil {
			return &TableError{refusal.name, refusal.err}
		}
		tried++
		if tried == maxWitnesses || !IsCatalogRefusal(err) && !errors.Is(err, errNoWitness) {
			break
		}
	}
	return cause
}

var errNoWitness = errors.New("the catalog does not have that table either")

func (c *Catalog) probeLoad(ctx context.Context, witness Name) error {
	entry, err := c.external.Load(ctx, external.Name(witness))
	if err == nil && entry.Location == "" {
		return errNoWitness
	}
	return err
}

// probeCommit sends a commit without updates.
func (c *Catalog) probeCommit(ctx context.Context, witness Name) error {
	return c.held.During(ctx, []Name{witness}, func() error {
		entry, err := c.external.Load(ctx, external.Name(witness))
		if err != nil {
			return err
		}
		version, err := c.versionOf(ctx, witness, entry, nil)
		if err != nil || version == nil {
			return errNoWitness
		}
		move := external.Move{Name: external.Name(witness), From: version.external(), To: version.external()}
		_, err = c.external.Commit(ctx, []external.Move{move})
		return err
	})
}

func (c *Catalog) probeCredentials(ctx context.Context, witness Name) error {
	_, err := c.vendor.Credentials(ctx, external.Name(witness))
	return err
}
