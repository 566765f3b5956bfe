package cli

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
)

// newTLSConfig returns nil if neither file is named. Each handshake gets the pair that the files hold then.
func newTLSConfig(certFile, keyFile string) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("--tls-cert and --tls-key go together; give both, or neither")
	}
	files := &certificateFiles{certFile: certFile, keyFile: keyFile}
	if err := files.load(); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: files.current}, nil
}

// certificateFiles follows a certificate as it is renewed. It compares contents, since a copy may keep the old time.
type certificateFiles struct {
	certFile, keyFile string

	mu              sync.Mutex
	certPEM, keyPEM []byte
	certificate     *tls.Certificate
	// lastFailure keeps one fault from filling the log.
	lastFailure string
}

func (f *certificateFiles) load() error {
	certPEM, certErr := os.ReadFile(f.certFile)
	keyPEM, keyErr := os.ReadFile(f.keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return fmt.Errorf("%w; --tls-cert and --tls-key must name files that Serac can read", err)
	}
	if f.certificate != nil && bytes.Equal(certPEM, f.certPEM) && bytes.Equal(keyPEM, f.keyPEM) {
		return nil
	}
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return fmt.Errorf(
			"%w; --tls-cert %s must hold a certificate in PEM, and --tls-key %s its key without a passphrase",
			err, f.certFile, f.keyFile)
	}
	f.certPEM = certPEM
	f.keyPEM = keyPEM
	f.certificate = &certificate
	return nil
}

// current keeps the last good pair while a renewal has replaced only one of the files.
func (f *certificateFiles) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.load(); err == nil {
		f.lastFailure = ""
	} else if err.Error() != f.lastFailure {
		f.lastFailure = err.Error()
		slog.Warn("keeping the previous TLS certificate", "error", err)
	}
	return f.certificate, nil
}

// warnIfUnencrypted warns of an address that other machines can reach without TLS.
func warnIfUnencrypted(log *slog.Logger, address net.Addr, config *tls.Config) {
	if tcp, isTCP := address.(*net.TCPAddr); isTCP && config == nil && !tcp.IP.IsLoopback() {
		log.Warn("listening beyond loopback without TLS, so traffic can be read on the network; "+
			"set --tls-cert and --tls-key", "address", address.String())
	}
}
