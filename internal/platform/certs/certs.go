// Package certs builds TLS configurations from files, and picks up changes to them.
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
	// Cert and Key are this end's certificate and its private key.
	Cert, Key string
	// CA holds the only authorities that the other end may be signed by.
	CA string
	// PeerName is a host name that the other end's certificate must cover. For a
	// client it stands in for the name that was dialled.
	PeerName string
	// AnyName makes a client check who signed the server's certificate, but not for whom.
	AnyName bool
}

// contents is what [Files] held when they were read.
type contents struct {
	certificates []tls.Certificate
	authorities  *x509.CertPool
}

func (f Files) read() (*contents, error) {
	loaded := &contents{}
	if (f.Cert == "") != (f.Key == "") {
		return nil, errors.New("a certificate and its key must be given together")
	}
	if f.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return nil, fmt.Errorf("certificate %s with key %s: %w", f.Cert, f.Key, err)
		}
		loaded.certificates = []tls.Certificate{certificate}
	}
	if f.CA != "" {
		pem, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, err
		}
		loaded.authorities = x509.NewCertPool()
		foundAny := loaded.authorities.AppendCertsFromPEM(pem)
		if !foundAny {
			return nil, fmt.Errorf("%s holds no PEM certificate", f.CA)
		}
	}
	return loaded, nil
}

// reloader returns a function that reads the files afresh, which is cheap next to
// the handshake that calls it. While they are broken, it returns what they last
// held, and logs the failure once.
func (f Files) reloader(log *slog.Logger) (func() *contents, error) {
	first, err := f.read()
	if err != nil {
		return nil, err
	}
	var lastGood atomic.Pointer[contents]
	var broken atomic.Bool
	lastGood.Store(first)
	return func() *contents {
		fresh, err := f.read()
		if err == nil {
			lastGood.Store(fresh)
		}
		wasBroken := broken.Swap(err != nil)
		if err != nil && !wasBroken {
			log.Error("cannot reload certificates; the old ones stay in use", "cause", err)
		}
		return lastGood.Load()
	}, nil
}

// Server returns a server's configuration, which reads the files at each
// handshake. With a CA it demands a client certificate.
func (f Files) Server(log *slog.Logger) (*tls.Config, error) {
	if f.Cert == "" {
		return nil, errors.New("serving TLS takes a certificate and its key")
	}
	if f.PeerName != "" && f.CA == "" {
		return nil, errors.New("a client's name proves nothing without an authority for client certificates")
	}
	current, err := f.reloader(log)
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		loaded := current()
		// A resumed session would skip the check against a CA that has changed.
		config := &tls.Config{Certificates: loaded.certificates, ClientCAs: loaded.authorities, SessionTicketsDisabled: true}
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

// Client returns a client's configuration. The CA is read once, and without one
// the system's authorities are trusted. The certificate is read at each handshake.
func (f Files) Client(log *slog.Logger) (*tls.Config, error) {
	current, err := f.reloader(log)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: current().authorities, ServerName: f.PeerName}
	if f.AnyName {
		// crypto/tls cannot skip the name alone, so its check is replaced.
		config.InsecureSkipVerify = true
		config.VerifyConnection = verifyChain(config.RootCAs)
	}
	if f.Cert != "" {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &current().certificates[0], nil
		}
	}
	return config, nil
}

// ForNames returns a copy of a client's configuration that accepts a
// certificate for any one of names. If config checks no name, neither does the copy.
func ForNames(config *tls.Config, names []string) *tls.Config {
	config = config.Clone()
	if config.InsecureSkipVerify {
		return config
	}
	checkChain := verifyChain(config.RootCAs)
	// crypto/tls can check only one name, so its check is replaced.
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

// verifyChain returns a check of who signed a server's certificate. It ignores the name.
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
