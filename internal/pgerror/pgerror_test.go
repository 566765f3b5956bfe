package pgerror

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFromKeepsAReportAndGivesOtherErrorsACode(t *testing.T) {
	report := Unsupported("%s JOIN", "ASOF")
	require.Equal(t, &Error{Code: FeatureNotSupported, Message: "ASOF JOIN is not supported yet"}, report)
	require.Same(t, report, From(fmt.Errorf("plan: %w", report), InternalError))
	require.Equal(t, &Error{Code: IOError, Message: "100%"}, From(errors.New("100%"), IOError))
	require.Equal(t, DiskFull, From(fmt.Errorf("write: %w", syscall.ENOSPC), IOError).Code)
}

func TestExplainedLeavesOutEmptyParts(t *testing.T) {
	report := New(IOError, "it failed").WithHint("Try again.")
	require.Equal(t, "it failed. Try again.", report.Explained())
	require.Equal(t, "it failed. The disk is gone. Try again.", report.WithDetail("The disk is gone.").Explained())
}

func TestAPanicBecomesAnErrorThatHidesItsCause(t *testing.T) {
	err := func() (err error) {
		defer Recover(&err)
		panic("a secret value")
	}()
	require.Equal(t, InternalError, From(err, IOError).Code)
	require.NotContains(t, err.Error(), "secret")
}
