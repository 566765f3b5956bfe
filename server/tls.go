package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/xdg-go/scram"
)

const (
	alpnProtocol = "postgresql"
	// handshakeRecord starts TLS. No startup message is long enough to start with it.
	handshakeRecord = 0x16
	// A request for encryption is its length and one of these codes.
	requestBytes              = 8
	sslRequest, gssEncRequest = 80877103, 80877104
)

// replayConn is a connection whose first bytes have been read already.
type replayConn struct {
	net.Conn
	input io.Reader
}

func (r replayConn) Read(buffer []byte) (int, error) { return r.input.Read(buffer) }

func replay(socket net.Conn, read []byte) net.Conn {
	return replayConn{socket, io.MultiReader(bytes.NewReader(read), socket)}
}

// negotiate returns the connection on which the login follows, encrypted if the client asks for that. It never
// reads past a request, so whatever was sent in the clear behind one fails the handshake.
func (s *server) negotiate(ctx context.Context, socket net.Conn) (net.Conn, scram.ChannelBinding, error) {
	if s.limits.TLS == nil {
		return socket, scram.ChannelBinding{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.limits.LoginTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })()
	for {
		request := make([]byte, requestBytes)
		if _, err := io.ReadFull(socket, request); err != nil {
			return nil, scram.ChannelBinding{}, errHungUp
		}
		asked := binary.BigEndian.Uint64(request)
		switch {
		case request[0] == handshakeRecord:
			return s.handshake(replay(socket, request), true)
		case asked == requestBytes<<32|sslRequest:
			if _, err := socket.Write([]byte{'S'}); err != nil {
				return nil, scram.ChannelBinding{}, errHungUp
			}
			return s.handshake(socket, false)
		case asked == requestBytes<<32|gssEncRequest:
			if _, err := socket.Write([]byte{'N'}); err != nil {
				return nil, scram.ChannelBinding{}, errHungUp
			}
		default:
			return replay(socket, request), scram.ChannelBinding{}, nil
		}
	}
}

// handshake starts TLS, which is direct if the client sent no SSLRequest first. It also returns the data that binds
// a login to the certificate, which is empty if the certificate's signature has no hash.
func (s *server) handshake(socket net.Conn, direct bool) (_ net.Conn, binding scram.ChannelBinding, _ error) {
	config := s.limits.TLS.Clone()
	config.NextProtos = []string{alpnProtocol}
	// A resumed session would show no certificate to bind to.
	config.SessionTicketsDisabled = true
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := s.limits.TLS.GetCertificate(hello)
		if err != nil {
			return nil, err
		}
		// The library expects the state of a client, whose peer is this server.
		state := &tls.ConnectionState{PeerCertificates: []*x509.Certificate{certificate.Leaf}}
		binding, _ = scram.NewTLSServerEndpointBinding(state)
		return certificate, nil
	}
	encrypted := tls.Server(socket, config)
	if err := encrypted.Handshake(); err != nil {
		return nil, binding, err
	}
	if direct && encrypted.ConnectionState().NegotiatedProtocol != alpnProtocol {
		return nil, binding, errors.New(`direct TLS needs the ALPN protocol "postgresql"`)
	}
	return encrypted, binding, nil
}
