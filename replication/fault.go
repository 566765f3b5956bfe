package replication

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

// fault is how a failure is handled. This is the one place that decides between retrying and stopping.
type fault int

const (
	// passing faults, such as a lost connection, are retried, and serac.sync waits them out.
	passing fault = iota
	// refused is retried too, but needs somebody to mend its cause, so serac.sync raises it.
	refused
	// fatal stops the subscription until serac.sync, ENABLE or a restart tries again.
	fatal
)

func classify(err error) fault {
	if _, ok := errors.AsType[*source.Refusal](err); ok {
		return refused
	}
	if _, ok := errors.AsType[*pgerror.Error](err); ok {
		return fatal
	}
	return passing
}

// explainStorage makes refusals of the faults of the warehouse and of staging that do not pass by themselves.
func explainStorage(err error) error {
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
		return refusal(pgerror.UndefinedFile, "Put the warehouse's files back, and restart Serac. If they are lost, drop the subscription and its tables, and create it again.")
	case warehouse.IsForbidden(err):
		return refusal(pgerror.InsufficientPrivilege, "Let Serac read and write the warehouse and its data folder.")
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), catalogdb.IsFull(err):
		return refusal(pgerror.DiskFull, "Free space on that disk. Replication then goes on by itself.")
	default:
		return err
	}
}

func warehouseError(ctx context.Context, err error) error {
	if failure, isOneTable := errors.AsType[*iceberg.TableError](err); isOneTable && classify(explainStorage(err)) == passing {
		return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "%v", failure).WithHint("Mend that, or leave the table out of the publication.")
	}
	if err = explainStorage(err); err != nil && ctx.Err() == nil && classify(err) == passing {
		return pgerror.New(pgerror.IOError, "%v", err).WithHint("Check that the warehouse and the catalog can be reached and written.")
	}
	return err
}

// sourceError reports to a command what a worker would wait out.
func sourceError(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case classify(err) == passing:
		return pgerror.New(pgerror.ConnectionFailure, "%v", err).WithHint("Check the connection string, and that the publisher is up.")
	default:
		return err
	}
}
