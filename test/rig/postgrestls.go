package rig

import "fmt"

// StartPostgresWithTLS is [StartPostgres] for a server with a certificate from ca, for 127.0.0.1 or else for hosts.
// The URLs of its databases work only over TLS, with a client certificate from ca too.
func StartPostgresWithTLS(t T, ca *Certificate, hosts ...string) *Postgres {
	t.Helper()
	user := newUnprivileged(t)
	own := ca.Issue(hosts...)
	access := fmt.Sprintf("host all %s 127.0.0.1/32 scram-sha-256\n", postgresAdmin) +
		fmt.Sprintf("hostssl all %s 127.0.0.1/32 scram-sha-256 clientcert=verify-ca\n", postgresUser)
	return StartPostgres(t, "ssl=on",
		"ssl_cert_file="+user.write("tls.crt", Read(t, own.CertFile)),
		"ssl_key_file="+user.write("tls.key", Read(t, own.KeyFile)),
		"ssl_ca_file="+user.write("ca.crt", Read(t, ca.CertFile)),
		"hba_file="+user.write("pg_hba.conf", access))
}
