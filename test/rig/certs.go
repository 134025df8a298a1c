package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Certificate is a certificate for 127.0.0.1 and its key, as PEM files.
type Certificate struct {
	CertFile, KeyFile string

	t           T
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority makes a certificate that signs itself and others.
func NewAuthority(t T) *Certificate { return (&Certificate{t: t}).Issue() }

// Issue makes a certificate, for a client or a server, signed by this authority.
// Given host names, it is for those instead of 127.0.0.1.
func (ca *Certificate) Issue(names ...string) *Certificate {
	t := ca.t
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		BasicConstraintsValid: true, IsCA: ca.key == nil,
	}
	if len(names) > 0 {
		template.DNSNames, template.IPAddresses = names, nil
	}
	issuer, issuerKey := ca.certificate, ca.key
	if template.IsCA {
		issuer, issuerKey, template.KeyUsage = template, key, x509.KeyUsageCertSign
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, &key.PublicKey, issuerKey)
	Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	certificate, err := x509.ParseCertificate(der)
	Must(t, err)
	return &Certificate{
		CertFile: Write(t, "tls.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		KeyFile:  Write(t, "tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))),
		t:        t, certificate: certificate, key: key,
	}
}

// Config trusts this authority alone, at either end, and shows own unless it is nil.
func (ca *Certificate) Config(own *Certificate) *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(ca.certificate)
	config := &tls.Config{RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert}
	if own != nil {
		pair := &tls.Certificate{Certificate: [][]byte{own.certificate.Raw}, PrivateKey: own.key}
		config.Certificates = []tls.Certificate{*pair}
		// Shown even to a server that asks for another authority's.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, nil }
	}
	return config
}
