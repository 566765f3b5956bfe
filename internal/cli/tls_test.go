package cli

import (
	"crypto/tls"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAnOpenAddressWithoutTLSGetsAWarning(t *testing.T) {
	warns := func(ip string, config *tls.Config) bool {
		var log strings.Builder
		warnIfUnencrypted(slog.New(slog.NewTextHandler(&log, nil)),
			&net.TCPAddr{IP: net.ParseIP(ip), Port: 5433}, config)
		return strings.Contains(log.String(), "--tls-cert")
	}
	for ip, open := range map[string]bool{
		"127.0.0.1": false,
		"127.8.0.1": false,
		"::1":       false,
		"0.0.0.0":   true,
		"::":        true,
		"192.0.2.1": true,
	} {
		assert.Equal(t, open, warns(ip, nil), ip)
		assert.False(t, warns(ip, &tls.Config{}), ip)
	}
}
