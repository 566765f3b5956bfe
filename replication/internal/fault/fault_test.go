package fault

import (
	"context"
	"fmt"
	"io"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/staging"
)

var report = pgerror.New(pgerror.DataException, "division by zero")

func codeOf(err error) string { return pgerror.From(err, "").Code }

func TestAFaultIsClassifiedThroughItsWrappers(t *testing.T) {
	for _, c := range []struct {
		cause error
		kind  Kind
		code  string
	}{
		{io.EOF, Transient, ""},
		{report, Fatal, report.Code},
		{&source.Gap{Report: report}, Fatal, report.Code},
		{&source.Refusal{Report: report}, NeedsOperator, report.Code},
		{staging.ErrLimit, NeedsOperator, pgerror.ConfigurationLimitExceeded},
		{staging.ErrRemoved, NeedsOperator, pgerror.UndefinedFile},
		{syscall.ENOSPC, NeedsOperator, pgerror.DiskFull},
	} {
		explained := ExplainStorage(fmt.Errorf("in a batch: %w", c.cause))
		require.Equal(t, c.kind, Classify(explained), c.cause)
		require.Equal(t, c.code, codeOf(explained), c.cause)
	}
}

func TestACommandHearsOfWhatAWorkerWouldWaitOut(t *testing.T) {
	ctx := t.Context()
	require.Equal(t, pgerror.ConnectionFailure, codeOf(OfSource(ctx, io.EOF)))
	require.Same(t, report, OfSource(ctx, report))
	require.NoError(t, OfWarehouse(ctx, nil))
	require.Equal(t, pgerror.IOError, codeOf(OfWarehouse(ctx, io.EOF)))
	require.Equal(t, pgerror.DiskFull, codeOf(OfWarehouse(ctx, syscall.ENOSPC)))
	require.Equal(t, pgerror.ObjectNotInPrerequisiteState, codeOf(OfWarehouse(ctx, &iceberg.TableError{Err: io.EOF})))

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	require.Equal(t, context.Canceled, OfSource(cancelled, io.EOF))
	require.Equal(t, io.EOF, OfWarehouse(cancelled, io.EOF))
}
