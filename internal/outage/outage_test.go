package outage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnOutageIsToldFromAMistake(t *testing.T) {
	for _, err := range []error{
		&url.Error{Err: &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}},
		&net.DNSError{IsNotFound: true},
		context.DeadlineExceeded,
		io.ErrUnexpectedEOF,
		fmt.Errorf("list: %w", ErrUnavailable),
	} {
		require.True(t, Is(err), "%v", err)
	}
	for _, err := range []error{
		nil,
		&url.Error{Err: errors.New("unsupported protocol scheme")},
		&net.OpError{Op: "dial", Err: &net.AddrError{Err: "invalid port"}},
		&net.OpError{Op: "remote error", Err: errors.New("tls: bad certificate")},
	} {
		require.False(t, Is(err), "%v", err)
	}
	for status, wanted := range map[int]bool{
		403: false,
		404: false,
		408: true,
		429: true,
		500: true,
		501: false,
		503: true,
	} {
		require.Equal(t, wanted, IsStatus(status), status)
	}
}

func TestAwaitTriesUntilTheOutageEnds(t *testing.T) {
	for _, outcome := range []error{nil, errors.New("access denied")} {
		synctest.Test(t, func(t *testing.T) {
			backAt := time.Now().Add(time.Minute)
			err := Await(t.Context(), "the store", ErrUnavailable, func(context.Context) error {
				if time.Now().Before(backAt) {
					return ErrUnavailable
				}
				return outcome
			})
			require.Equal(t, outcome, err)
			require.LessOrEqual(t, time.Since(backAt), longestPause)
		})
	}
}

func TestAwaitEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := Await(ctx, "the store", ErrUnavailable, func(context.Context) error { return ErrUnavailable })
	require.ErrorIs(t, err, context.Canceled)
}
