// Package fault decides between retrying and stopping, by the type of an error. So whoever returns one chooses: a plain
// error is retried, a source.Refusal is retried and raised, and a bare pgerror.Error stops the subscription.
package fault

import (
	"context"
	"errors"
	"syscall"

	"serac/iceberg"
	"serac/iceberg/catalog"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/staging"
)

// Kind is how a failure is handled.
type Kind int

const (
	// Transient faults, such as a lost connection, are retried, and serac.sync waits them out.
	Transient Kind = iota
	// NeedsOperator is retried too, but somebody has to mend its cause, so serac.sync raises it.
	NeedsOperator
	// Fatal stops the subscription until serac.sync, ENABLE or a restart tries again.
	Fatal
)

// Classify goes by the error's type. One that has a SQLSTATE is fatal, unless it is a source.Refusal.
func Classify(err error) Kind {
	if _, ok := errors.AsType[*source.Refusal](err); ok {
		return NeedsOperator
	}
	if _, ok := errors.AsType[*pgerror.Error](err); ok {
		return Fatal
	}
	return Transient
}

// LostFile tells of a replica that cannot be read any more.
func LostFile(name iceberg.Name) *pgerror.Error {
	return pgerror.New(pgerror.UndefinedFile, "table %q has lost a file", name).WithHint(source.CopyAgain)
}

// ExplainStorage makes refusals of the faults of the warehouse and of staging that do not pass by themselves.
func ExplainStorage(err error) error {
	refusal := func(code, hint string) error {
		return &source.Refusal{Report: pgerror.New(code, "%v", err).WithHint("%s", hint)}
	}
	switch {
	case errors.Is(err, staging.ErrRemoved):
		return refusal(pgerror.UndefinedFile, "Restart Serac. Nothing is lost.")
	case errors.Is(err, staging.ErrLimit):
		return refusal(pgerror.ConfigurationLimitExceeded, "Restart Serac with a higher --staging-limit.")
	case catalog.IsRefusal(err):
		return refusal(pgerror.ObjectNotInPrerequisiteState, "Check --catalog, and what the catalog lets Serac do.")
	case warehouse.IsLost(err):
		return refusal(pgerror.UndefinedFile,
			"Put the warehouse's files back, and restart Serac. "+
				"If they are lost, drop the subscription and its tables, and create it again.")
	case warehouse.IsForbidden(err):
		return refusal(pgerror.InsufficientPrivilege, "Let Serac read and write the warehouse and its data folder.")
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), catalogdb.IsFull(err):
		return refusal(pgerror.DiskFull, "Free space on that disk. Replication then goes on by itself.")
	default:
		return err
	}
}

// OfWarehouse reports to a command a fault of the warehouse or the catalog, which a worker would wait out.
// It keeps nil.
func OfWarehouse(ctx context.Context, err error) error {
	failure, isOneTable := errors.AsType[*iceberg.TableError](err)
	if isOneTable && Classify(ExplainStorage(err)) == Transient {
		return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "%v", failure).
			WithHint("Mend that, or leave the table out of the publication.")
	}
	if err = ExplainStorage(err); err != nil && ctx.Err() == nil && Classify(err) == Transient {
		return pgerror.New(pgerror.IOError, "%v", err).
			WithHint("Check that the warehouse and the catalog can be reached and written.")
	}
	return err
}

// OfSource reports to a command a fault of the source, which a worker would wait out.
func OfSource(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case Classify(err) == Transient:
		return pgerror.New(pgerror.ConnectionFailure, "%v", err).
			WithHint("Check the connection string, and that the publisher is up.")
	default:
		return err
	}
}
