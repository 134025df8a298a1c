package database

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// startError returns the error that would stop a replica's start, or nil. It fails the test on one that would be waited out.
func startError(t *testing.T, url string) error {
	t.Helper()
	db, err := Open(Options{URL: url})
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	if _, err = db.Migrate(t.Context()); err != nil && !db.Misconfigured(err) {
		t.Errorf("this is taken for an outage: %v", err)
	}
	return err
}

func wantNoStart(t *testing.T, url, password string, causes ...string) {
	t.Helper()
	err := startError(t, url)
	for _, cause := range causes {
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), password) {
			t.Errorf("%s gives %v, want %q and no password", url, err, cause)
		}
	}
}

func TestTheParametersOfPsqlAndOfCloudConsolesWork(t *testing.T) {
	t.Parallel()
	server := rig.SharedPostgres(t)
	url, pgbouncer := server.NewDatabase(t), rig.StartPgBouncer(t, server)
	for _, parameters := range []string{
		"keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=3&tcp_user_timeout=9000", "keepalives=0",
		"gssencmode=disable", "gssencmode=prefer&gsslib=gssapi&krbsrvname=postgres", "sslcompression=0&ssl_min_protocol_version=TLSv1.2",
		"pgbouncer=true&connection_limit=1&pool_timeout=10", "supa=base-pooler.x", "schema=public", "channel_binding=prefer",
		"fallback_application_name=psql&client_encoding=auto", "load_balance_hosts=random&target_session_attrs=read-write",
		"target_session_attrs=prefer-standby", "hostaddr=127.0.0.1&connect_timeout=10",
	} {
		for _, url := range []string{url, rig.Via(t, url, pgbouncer.Addr)} {
			if err := startError(t, url+"&"+parameters); err != nil {
				t.Errorf("%s: %v", parameters, err)
			}
		}
	}
}

func TestAURLThatCannotBeUsedIsNoOutage(t *testing.T) {
	t.Parallel()
	server := rig.SharedPostgres(t)
	url := server.NewDatabase(t)
	for parameters, cause := range map[string]string{
		"sslmode=require":                       "server refused TLS",
		"sslmode=sometimes":                     "sslmode is invalid",
		"connect_timeout=soon":                  "connect_timeout",
		"keepalives_idle=long":                  "keepalives_idle",
		"gssencmode=require":                    "gssencmode",
		"sslcrl=revoked.crl":                    "sslcrl",
		"ssl_min_protocol_version=SSLv3":        "ssl_min_protocol_version",
		"hostaddr=db":                           "hostaddr",
		"channel_binding=require":               "channel binding",
		"require_auth=md5":                      "md5",
		"target_session_attrs=standby":          "only the primary",
		"ssl_mode=disable":                      "ssl_mode",
		"statement_timeout=never":               "statement_timeout",
		"shared_buffers=1GB":                    "shared_buffers",
		"schema=missing":                        "the schema does not exist",
		"options=-c search_path=a":              "%3D and %20",
		"options=-c%20no_such_setting%3D1":      "no_such_setting",
		"search_path=missing,public":            "the schema does not exist",
		"search_path=%27%3B%20DROP%20TABLE%20x": "the schema does not exist",
	} {
		wantNoStart(t, url+"&"+parameters, server.Password, cause)
	}
	pooled := rig.Via(t, url, rig.StartPgBouncer(t, server).Addr)
	wantNoStart(t, pooled+"&statement_timeout=1000", server.Password, "unsupported startup parameter")
	wantNoStart(t, rig.Edit(t, pooled, "tollgate:", "stranger:"), server.Password, "authentication failed")
}

func TestAServerThatIsAwayIsAnOutage(t *testing.T) {
	t.Parallel()
	for _, addr := range []string{rig.FreeAddr(t), rig.StartProxy(t, "").Addr} {
		for _, mode := range []string{"disable", "prefer", "verify-full"} {
			db := open(t, "postgres://tollgate@"+addr+"/tollgate?sslmode="+mode)
			if _, err := db.Migrate(t.Context()); err == nil || db.Misconfigured(err) {
				t.Errorf("with sslmode=%s, a replica would stop for %v", mode, err)
			}
		}
	}
}

func TestWithNoSSLModeOnlyALoopbackHostGoesUnchecked(t *testing.T) {
	t.Parallel()
	// hostaddr keeps each connection on this machine, whatever the host is called.
	named := func(server *rig.Postgres, url, host string) string {
		return rig.Edit(t, rig.Via(t, url, host+":"+rig.Port(server.Addr)), "sslmode=disable", "hostaddr=127.0.0.1")
	}
	plain := rig.SharedPostgres(t)
	url := plain.NewDatabase(t)
	rig.Must(t, startError(t, named(plain, url, "localhost")))
	rig.Must(t, startError(t, rig.Edit(t, url, "?sslmode=disable", "")))
	rig.Must(t, startError(t, named(plain, url, "db.test")+"&sslmode=disable"))
	wantNoStart(t, named(plain, url, "db.test"), plain.Password, "server refused TLS", "sslmode=disable")

	ca := rig.NewAuthority(t)
	secure, client := rig.StartPostgresWithTLS(t, ca, "db.test"), ca.Issue()
	url = secure.NewDatabase(t)
	identity, authority := "&sslcert="+client.CertFile+"&sslkey="+client.KeyFile, "&sslrootcert="+ca.CertFile
	rig.Must(t, startError(t, named(secure, url, "db.test")+identity+authority))
	rig.Must(t, startError(t, named(secure, url, "db.test")+identity+"&sslmode=require"))
	wantNoStart(t, named(secure, url, "db.test")+identity, secure.Password, "failed to verify certificate", "sslrootcert=FILE")
	wantNoStart(t, named(secure, url, "other.test")+identity+authority, secure.Password, "valid for db.test")
	wantNoStart(t, named(secure, url, "db.test")+authority, secure.Password, "certificate")
	wantNoStart(t, named(secure, url, "db.test")+identity+"&sslmode=verify-ca&sslrootcert="+rig.NewAuthority(t).CertFile, secure.Password, "unknown authority")
}

func TestADeploymentUsesTheSchemaThatItsURLNamesFirst(t *testing.T) {
	t.Parallel()
	server := rig.SharedPostgres(t)
	url, pgbouncer := server.NewDatabase(t), rig.StartPgBouncer(t, server, "default_pool_size=2")
	idOf := func(url string) string {
		id, err := open(t, url).Migrate(t.Context())
		rig.Must(t, err)
		return id
	}
	first := idOf(url)
	rig.Must(t, open(t, url).Exec(t.Context(), `CREATE SCHEMA second; CREATE SCHEMA "It's, Third"`))
	pooled := rig.Via(t, url, pgbouncer.Addr)
	second, third := idOf(pooled+"&search_path=second,public"), idOf(url+"&schema=It%27s%2C%20Third")
	if second == first || third == first || third == second {
		t.Fatalf("the deployments have the ids %s, %s and %s", first, second, third)
	}
	for parameter, want := range map[string]string{
		"schema=second": second, "currentSchema=second": second, "search_path=Second,%20public": second,
		"options=-c%20search_path%3Dsecond,public": second, "options=--search-path%3Dsecond": second, "options=-csearch_path%3Dsecond": second,
		"search_path=%22It%27s,%20Third%22,public": third, "search_path=%22$user%22,public": first, "application_name=first": first,
	} {
		if direct, viaPool := idOf(url+"&"+parameter), idOf(pooled+"&"+parameter); direct != want || viaPool != want {
			t.Errorf("%s leads to %s, and to %s behind PgBouncer; want %s", parameter, direct, viaPool, want)
		}
	}
}

func TestARoleWithDefaultPrivilegesGetsNoneOnTheTables(t *testing.T) {
	t.Parallel()
	server := rig.SharedPostgres(t)
	url, suffix := server.NewDatabase(t), strings.ToLower(rand.Text())
	anonymous, analyst := "anonymous_"+suffix, "analyst_"+suffix
	server.AsAdmin(url, fmt.Sprintf(`CREATE ROLE %[1]s; CREATE ROLE %[2]s;
		ALTER DEFAULT PRIVILEGES FOR ROLE tollgate IN SCHEMA public GRANT ALL ON TABLES TO %[1]s;
		ALTER DEFAULT PRIVILEGES FOR ROLE tollgate IN SCHEMA public GRANT ALL ON SEQUENCES TO %[1]s;
		ALTER DEFAULT PRIVILEGES FOR ROLE tollgate GRANT SELECT ON TABLES TO PUBLIC`, anonymous, analyst))
	expectOpenTo := func(role, want string) {
		t.Helper()
		got := server.AsAdmin(url, `SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relnamespace = 'public'::regnamespace
			AND relkind IN ('r', 'S') AND has_table_privilege('`+role+`', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')`)
		if got != want {
			t.Errorf("%s may use %q, want %q", role, got, want)
		}
	}
	db := open(t, url)
	rig.Must(t, db.Exec(t.Context(), "CREATE TABLE notes (id INTEGER)"))

	// No table is open between two migrations either.
	provider, err := goose.NewProvider(goose.DialectPostgres, db.pool, nil, goose.WithTableName(schemaTable), goose.WithGoMigrations(db.migrations()...))
	rig.Must(t, err)
	for range SchemaVersion {
		_, err = provider.UpByOne(t.Context())
		rig.Must(t, err)
		expectOpenTo(anonymous, "notes")
	}

	// A dump that is restored leaves them open, until the next start. What was granted to another role stays.
	rig.Must(t, db.Exec(t.Context(), "GRANT ALL ON tollgate_tokens TO "+anonymous+"; GRANT SELECT ON tollgate_ledger_days TO "+analyst))
	rig.Must(t, startError(t, url))
	expectOpenTo(anonymous, "notes")
	expectOpenTo(analyst, "notes tollgate_ledger_days")
}
