package redisconn_test

import (
	"crypto/tls"
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/platform/certs"
	"github.com/tollgate-rls/tollgate/internal/platform/redisconn"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// The URL says localhost, and the node is announced as 127.0.0.1.
func TestTheCertificateOfAnAnnouncedNode(t *testing.T) {
	t.Parallel()
	ca := rig.NewAuthority(t)
	for name, c := range map[string]struct {
		certificate      *rig.Certificate
		anyName, trusted bool
	}{
		"for the URL's name":         {certificate: ca.Issue("localhost"), trusted: true},
		"for its own address":        {certificate: ca.Issue(), trusted: true},
		"for another name":           {certificate: ca.Issue("other.invalid")},
		"for another name, if asked": {certificate: ca.Issue("other.invalid"), anyName: true, trusted: true},
		"from another authority":     {certificate: rig.NewAuthority(t).Issue("localhost")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, sentinel := rig.FreeAddr(t), rig.FreeAddr(t)
			rig.StartRedis(t, tlsArgs(node, ca, c.certificate)...)
			rig.Watch(t, node, "", append(tlsArgs(sentinel, ca, ca.Issue("localhost")), "--tls-replication", "yes")...)
			err := runScript(t, open(t, &redisconn.Settings{
				URL: "rediss://localhost:" + rig.Port(sentinel) + "?master_name=main", Mode: "sentinel",
				TLS: certs.Files{CA: ca.CertFile, AnyName: c.anyName},
			}))
			_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
			if c.trusted && err != nil || !c.trusted && !distrusted {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAClusterThatAnnouncesAddressesIsCheckedByTheURLsName(t *testing.T) {
	t.Parallel()
	ca, addr := rig.NewAuthority(t), rig.ClusterAddr(t)
	rig.StartOneNodeCluster(t, append(tlsArgs(addr, ca, ca.Issue("localhost")), "--tls-cluster", "yes", "--cluster-announce-ip", "127.0.0.1")...)
	byHost := func(host string) error {
		url := "rediss://" + host + ":" + rig.Port(addr)
		return runScript(t, open(t, &redisconn.Settings{URL: url, Mode: "cluster", TLS: certs.Files{CA: ca.CertFile}}))
	}
	if err := byHost("localhost"); err != nil {
		t.Errorf("by the certificate's name: %v", err)
	}
	if _, distrusted := errors.AsType[*tls.CertificateVerificationError](byHost("127.0.0.1")); !distrusted {
		t.Error("a URL without the certificate's name was trusted")
	}
}

func TestAMissingClientCertificateIsNamedWhenTheFirstContactSawOnlyAReset(t *testing.T) {
	t.Parallel()
	ca, addr := rig.NewAuthority(t), rig.FreeAddr(t)
	rig.StartRedis(t, append(tlsArgs(addr, ca, ca.Issue()), "--tls-auth-clients", "yes")...)
	settings := &redisconn.Settings{URL: "rediss://" + addr, TLS: certs.Files{CA: ca.CertFile}}
	err := settings.Misconfigured(t.Context(), open(t, settings), syscall.ECONNRESET)
	if err == nil || !strings.Contains(err.Error(), "certificate required") {
		t.Errorf("got %v", err)
	}
}
