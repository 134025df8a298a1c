// Package certs builds TLS configurations from files, and follows changes to them.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
)

// Files are the PEM files of one end of a connection. Any may be "".
type Files struct {
	Cert, Key string
	// CA holds the only authorities that the other end may be signed by.
	CA string
	// PeerName is a host name that the other end's certificate must cover. For a
	// client it stands in for the name that was dialled.
	PeerName string
	// AnyName makes a client check who signed the server's certificate, but not for whom.
	AnyName bool
}

type material struct {
	certificates []tls.Certificate
	authorities  *x509.CertPool
}

func (f Files) read() (*material, error) {
	m := &material{}
	if (f.Cert == "") != (f.Key == "") {
		return nil, errors.New("a certificate and its key must be given together")
	}
	if f.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return nil, fmt.Errorf("certificate %s with key %s: %w", f.Cert, f.Key, err)
		}
		m.certificates = []tls.Certificate{certificate}
	}
	if f.CA != "" {
		pem, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, err
		}
		if m.authorities = x509.NewCertPool(); !m.authorities.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", f.CA)
		}
	}
	return m, nil
}

// follow returns a function that reads the files afresh, which is cheap next to
// the handshake that calls it. While they are broken it keeps to the last good ones.
func (f Files) follow(log *slog.Logger) (func() *material, error) {
	first, err := f.read()
	if err != nil {
		return nil, err
	}
	var good atomic.Pointer[material]
	var broken atomic.Bool
	good.Store(first)
	return func() *material {
		fresh, err := f.read()
		if err == nil {
			good.Store(fresh)
		}
		if wasBroken := broken.Swap(err != nil); err != nil && !wasBroken {
			log.Error("cannot reload certificates; the old ones stay in use", "cause", err)
		}
		return good.Load()
	}, nil
}

// Server returns a configuration that, given a CA, demands a client certificate.
func (f Files) Server(log *slog.Logger) (*tls.Config, error) {
	if f.Cert == "" {
		return nil, errors.New("serving TLS takes a certificate and its key")
	}
	if f.PeerName != "" && f.CA == "" {
		return nil, errors.New("a client's name proves nothing without an authority for client certificates")
	}
	current, err := f.follow(log)
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		m := current()
		// A resumed session would skip the check against a CA that has changed.
		config := &tls.Config{Certificates: m.certificates, ClientCAs: m.authorities, SessionTicketsDisabled: true}
		if f.CA != "" {
			config.ClientAuth = tls.RequireAndVerifyClientCert
		}
		if f.PeerName != "" {
			config.VerifyConnection = func(state tls.ConnectionState) error {
				return state.PeerCertificates[0].VerifyHostname(f.PeerName)
			}
		}
		return config, nil
	}}, nil
}

// Client returns a configuration that trusts the CA as it is now, or without
// one the system's, and presents the certificate as it is at each handshake.
func (f Files) Client(log *slog.Logger) (*tls.Config, error) {
	current, err := f.follow(log)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: current().authorities, ServerName: f.PeerName}
	if f.AnyName {
		config.InsecureSkipVerify, config.VerifyConnection = true, verifyChain(config.RootCAs)
	}
	if f.Cert != "" {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &current().certificates[0], nil
		}
	}
	return config, nil
}

// ForNames returns a copy of a client's configuration that accepts a
// certificate for any one of names. One that checks no name stays so.
func ForNames(config *tls.Config, names []string) *tls.Config {
	config = config.Clone()
	if config.InsecureSkipVerify {
		return config
	}
	checkChain := verifyChain(config.RootCAs)
	// crypto/tls can check only one name, so its check gives way to this one.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := checkChain(state); err != nil {
			return err
		}
		var mismatches []error
		for _, name := range names {
			err := state.PeerCertificates[0].VerifyHostname(name)
			if err == nil {
				return nil
			}
			mismatches = append(mismatches, err)
		}
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: errors.Join(mismatches...)}
	}
	return config
}

// verifyChain is crypto/tls's own check of a server, less the name.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, intermediate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}
