package protocol

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

// newCertificate writes a self-signed certificate for loopback, and its key.
func newCertificate(t *testing.T) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "serac"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	dir := t.TempDir()
	certFile = filepath.Join(dir, "cert.pem")
	keyFile = filepath.Join(dir, "key.pem")
	require.NoError(t,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	require.NoError(t,
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return certFile, keyFile
}

func verifiedURL(s *harness.Serac, certFile string) string {
	return strings.Replace(s.URL(), "sslmode=disable", "sslmode=verify-full&sslrootcert="+certFile, 1)
}

func TestClientsCanUseTLS(t *testing.T) {
	harness.UsePostgres18(t)
	certFile, keyFile := newCertificate(t)
	s := harness.StartSerac(t, "--tls-cert", certFile, "--tls-key", keyFile)
	for _, options := range []string{
		"&channel_binding=require", "&channel_binding=disable", "&channel_binding=require&sslnegotiation=direct",
	} {
		url := verifiedURL(s, certFile) + options
		require.Equal(t, "postgres\n", testbed.Output(t,
			exec.Command(testbed.Program(t, "postgres", "psql"), "-XAtc", "SELECT current_user", url)))
		_, err := harness.Try(harness.LoginAs(t, url, "postgres", "wrong"), "SELECT 1")
		harness.RequireCode(t, err, "28P01")

		conn := harness.Connect(t, url)
		require.IsType(t, &tls.Conn{}, conn.PgConn().Conn())
		ended := make(chan string, 1)
		go func() { ended <- harness.Outcome(t, conn, "SELECT pg_sleep(600)") }()
		// A cancel that comes before the statement is lost.
		for len(ended) == 0 {
			require.NoError(t, conn.PgConn().CancelRequest(t.Context()))
		}
		require.Equal(t, "57014", <-ended)
	}
}

func TestACertificateKeepsOutClientsWithoutTLS(t *testing.T) {
	t.Parallel()
	certFile, keyFile := newCertificate(t)
	s := harness.StartSerac(t, "--tls-cert", certFile, "--tls-key", keyFile)
	_, err := harness.Try(s.URL(), "SELECT 1")
	require.Contains(t, harness.RequireCode(t, err, "28000").Hint, "--tls-optional")

	conn := harness.Connect(t, verifiedURL(s, certFile))
	request, err := (&pgproto3.CancelRequest{
		ProcessID: conn.PgConn().PID(),
		SecretKey: conn.PgConn().SecretKey(),
	}).Encode(nil)
	require.NoError(t, err)
	ended := make(chan harness.Reply, 1)
	go func() { ended <- harness.Ask(conn, "SELECT pg_sleep(600)") }()
	harness.Eventually(t, verifiedURL(s, certFile), `SELECT count(*) FROM pg_stat_activity
		WHERE query = 'SELECT pg_sleep(600)'`, "1")
	// A cancel that comes before the statement has started is lost.
	for len(ended) == 0 {
		plain, err := net.Dial("tcp", s.Address)
		require.NoError(t, err)
		_, err = plain.Write(request)
		require.NoError(t, err)
		_, _ = io.ReadAll(plain) // the server hangs up when it is done
		plain.Close()
	}
	require.Equal(t, "57014", (<-ended).Text)

	s.Kill()
	s.Flags = append(s.Flags, "--tls-optional")
	s.Start()
	require.Equal(t, "1", harness.Run(t, s.URL(), "SELECT 1"))
}

func TestMonitoringUsesTheCertificate(t *testing.T) {
	t.Parallel()
	certFile, keyFile := newCertificate(t)
	address := fmt.Sprintf("127.0.0.1:%d", testbed.FreePorts(t, 1)[0])
	harness.StartSerac(t, "--tls-cert", certFile, "--tls-key", keyFile, "--http-listen", address)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(harness.ReadFile(t, certFile))))
	status, _ := harness.Fetch(t, &http.Client{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
	}, "https://"+address+"/healthz")
	require.Equal(t, http.StatusOK, status)
	status, _ = harness.Fetch(t, http.DefaultClient, "http://"+address+"/healthz")
	require.Equal(t, http.StatusBadRequest, status)
}

func TestThePublisherCanBeReachedOverTLS(t *testing.T) {
	t.Parallel()
	certFile, keyFile := newCertificate(t)
	otherCert, _ := newCertificate(t)
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.Postgres.WriteFile("server.crt", []byte(harness.ReadFile(t, certFile)))
	p.Postgres.WriteFile("server.key", []byte(harness.ReadFile(t, keyFile)))
	p.OnPublisher("ALTER SYSTEM SET ssl = on")
	p.OnPublisher(`SELECT pg_reload_conf(); CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
		CREATE PUBLICATION pub FOR TABLE t`)
	harness.Eventually(t, p.Publisher, "SHOW ssl", "on")
	verified := strings.Replace(p.Publisher, "sslmode=disable", "sslmode=verify-full&sslrootcert=", 1)
	require.Contains(t, p.RequireRefusal("CREATE SUBSCRIPTION sub CONNECTION '"+verified+otherCert+"' PUBLICATION pub",
		"08006").Message, "certificate")
	p.Connection = verified + certFile
	p.Subscribe()
	p.OnPublisher("INSERT INTO t VALUES (2)")
	p.Sync()
	p.RequireEqual("t")
	require.Equal(t, "t", p.OnPublisher("SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_replication USING (pid)"))
}

func TestARenewedCertificateNeedsNoRestart(t *testing.T) {
	t.Parallel()
	certFile, keyFile := newCertificate(t)
	s := harness.StartSerac(t, "--tls-cert", certFile, "--tls-key", keyFile)
	renewedCert, renewedKey := newCertificate(t)
	renewed := verifiedURL(s, renewedCert) + "&channel_binding=require"
	require.NoError(t, os.Rename(renewedKey, keyFile))
	require.True(t, testbed.Answers(verifiedURL(s, certFile)), "half a renewal leaves the old pair")
	require.False(t, testbed.Answers(renewed))
	require.Equal(t, 1, strings.Count(s.Log(), "keeping the previous TLS certificate"))
	require.NoError(t, os.WriteFile(certFile, []byte(harness.ReadFile(t, renewedCert)), 0o600))
	require.True(t, testbed.Answers(renewed))
}

func TestTLSIsSetUpStrictly(t *testing.T) {
	t.Parallel()
	certFile, keyFile := newCertificate(t)
	s := harness.StartSerac(t, "--tls-cert", certFile, "--tls-key", keyFile)
	dial := func(messages ...pgproto3.FrontendMessage) net.Conn {
		socket, err := net.Dial("tcp", s.Address)
		require.NoError(t, err)
		t.Cleanup(func() { socket.Close() })
		require.NoError(t, socket.SetDeadline(time.Now().Add(testbed.Patience)))
		frontend := pgproto3.NewFrontend(socket, socket)
		for _, message := range messages {
			frontend.Send(message)
		}
		require.NoError(t, frontend.Flush())
		return socket
	}
	// answered reports whether a startup message inside TLS gets a reply.
	startup := &pgproto3.StartupMessage{
		ProtocolVersion: pgproto3.ProtocolVersion30,
		Parameters:      map[string]string{"user": "postgres"},
	}
	answered := func(socket net.Conn, replies string, protocols ...string) bool {
		got := make([]byte, len(replies))
		_, err := io.ReadFull(socket, got)
		require.NoError(t, err)
		require.Equal(t, replies, string(got))
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(harness.ReadFile(t, certFile)))
		encrypted := tls.Client(socket, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1", NextProtos: protocols})
		frontend := pgproto3.NewFrontend(encrypted, encrypted)
		frontend.Send(startup)
		if frontend.Flush() != nil {
			return false
		}
		_, err = frontend.Receive()
		return err == nil
	}
	require.True(t, answered(dial(&pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{}), "NS"))
	require.False(t, answered(dial(&pgproto3.SSLRequest{}, startup), "S"), "plaintext behind the request")
	require.True(t, answered(dial(), "", "postgresql"))
	require.False(t, answered(dial(), ""), "direct, without ALPN")
	require.False(t, answered(dial(), "", "http/1.1"))

	s.Kill()
	_, otherKey := newCertificate(t)
	for cause, flags := range map[string][]string{
		"go together":    {"--tls-cert", certFile},
		"does not match": {"--tls-cert", certFile, "--tls-key", otherKey},
		"no such file":   {"--tls-cert", certFile + ".absent", "--tls-key", keyFile},
	} {
		s.Flags = flags
		harness.RequireRefusalToStart(t, s.Command(), cause)
	}
}
