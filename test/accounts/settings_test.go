package accounts_test

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// withoutPassword returns a database's URL with its password taken out.
func withoutPassword(t *testing.T, databaseURL string) string {
	t.Helper()
	parsed, err := url.Parse(databaseURL)
	rig.Must(t, err)
	parsed.User = url.User(parsed.User.Username())
	return parsed.String()
}

func wantNotInLog(t *testing.T, g *rig.Tollgate, passwords ...string) {
	t.Helper()
	for _, password := range passwords {
		if strings.Contains(g.Log(), password) {
			t.Errorf("the password is in: %s", g.Log())
		}
	}
}

func TestAFaultThatWaitingCannotCureStopsTheStart(t *testing.T) {
	t.Parallel()
	postgres := rig.SharedPostgres(t)
	good := postgres.NewDatabase(t)
	wrongPassword := strings.Replace(good, postgres.Password, "hunter2", 1)
	missing := strings.Replace(good, "/test_", "/missing_", 1)
	pgbouncer := rig.StartPgBouncer(t, postgres)
	for name, c := range map[string]struct{ url, cause string }{
		"wrong password":                    {wrongPassword, "password authentication failed"},
		"wrong password as parameter":       {withoutPassword(t, good) + "&password=hunter2", "password authentication failed"},
		"wrong password for PgBouncer":      {rig.Via(t, wrongPassword, pgbouncer.Addr), "authentication failed"},
		"missing database":                  {missing, "does not exist"},
		"missing database behind PgBouncer": {rig.Via(t, missing, pgbouncer.Addr), "does not exist"},
		"unknown parameter":                 {good + "&ssl_mode=disable", "ssl_mode"},
	} {
		t.Run(name, func(t *testing.T) {
			g := rig.NewTollgate(t, "--database-url", c.url, "--log-level", "debug")
			g.ExpectNoStart("--database-url", c.cause)
			wantNotInLog(t, g, "hunter2", postgres.Password)
		})
	}
}

func TestANewerSchemaStopsTheStartAndChanges(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"sqlite", "postgres"} {
		t.Run(engine, func(t *testing.T) {
			database := databases[engine](t)
			running := rig.StartTollgate(t, rules(t), "--database-url", database)
			k := newKey(t, running, "acme", "pro")
			execSQL(t, openSQL(t, database), "INSERT INTO tollgate_schema (version_id, is_applied) VALUES (9999, TRUE)")

			rig.NewTollgate(t, running.Args...).ExpectNoStart("a newer Tollgate has migrated this database", "version 9999")
			wantRefusal(t, running, "PUT", "/accounts/acme", `{"tier": "free"}`, 503, "a newer Tollgate")
			wantStanding(t, running, k, "pro")
		})
	}
}

func TestABadDatabaseURLIsNotRepeated(t *testing.T) {
	t.Parallel()
	closed := rig.FreeAddr(t)
	for _, bad := range []string{
		"mysql://tollgate:hunter2@HOST/db",
		"tollgate:hunter2@HOST/db",
		"postgres:tollgate:hunter2@HOST/db",
		"host=127.0.0.1 password=hunter2",
		"postgres://tollgate:hunter2@HOSTx/db",
		"postgres://tollgate:hunter2%zz@HOST/db",
		"postgres://tollgate:hunter2/hunter2@HOST/db",
		"postgres://tollgate:hunter2@hunter2@HOST/db",
		"postgres://tollgate:hunter2#hunter2@HOST/db",
		"postgres://tollgate:hunter2?hunter2@HOST/db",
		"postgres://tollgate:hunter2@HOST/db?sslmode=sometimes",
		"postgres://tollgate:hunter2@HOST/db?sslmode=verify-full&sslrootcert=missing.crt",
		"postgres://tollgate@HOST/db?password=hunter2&connect_timeout=soon",
		"postgres://tollgate@HOST/db&password=hunter2",
		"postgres://tollgate@HOST/db;password=hunter2",
	} {
		t.Run(bad, func(t *testing.T) {
			g := rig.NewTollgate(t)
			g.Env = append(g.Env, "TOLLGATE_DATABASE_URL="+strings.Replace(bad, "HOST", closed, 1))
			g.ExpectNoStart("TOLLGATE_DATABASE_URL")
			wantNotInLog(t, g, "hunter2")
		})
	}
}

func TestHelpAndUsageErrorsShowNoPassword(t *testing.T) {
	t.Parallel()
	database := "postgres://tollgate:hunter2@" + rig.FreeAddr(t) + "/db"
	g := rig.NewTollgate(t)
	g.Env = append(g.Env, "TOLLGATE_DATABASE_URL="+database)
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"--help"}, "--database-password-file"},
		{[]string{"--database-url", database, "--help"}, "--database-password-file"},
		{[]string{"--databse-url=" + database}, "databse-url"},
		{[]string{"-database-url=" + database}, "database-url"},
		{[]string{"--store-timeout", "--database-url=" + database}, "store-timeout"},
		{[]string{"--redis-url", database}, "--redis-url"},
		{[]string{database}, "needs a flag before it"},
	} {
		stdout, stderr, _ := try(t, g, "", c.args...)
		if output := stdout + stderr; !strings.Contains(output, c.want) || strings.Contains(output, "hunter2") {
			t.Errorf("%q: want %q and no password in: %s", c.args, c.want, output)
		}
	}
}

func TestThePasswordMayBeInAFileThatChanges(t *testing.T) {
	t.Parallel()
	postgres := rig.StartPostgres(t)
	database := postgres.NewDatabase(t)
	file := rig.Write(t, "password", postgres.Password+"\n")
	g := rig.StartTollgate(t, rules(t), "--database-url", withoutPassword(t, database), "--database-password-file", file, "--log-level", "debug")
	k := newKey(t, g, "acme", "pro")

	db := openSQL(t, database)
	execSQL(t, db, `ALTER ROLE tollgate PASSWORD 'hunter2@/?#'`)
	execSQL(t, db, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'tollgate'")
	rig.Eventually(t, "the old password is refused", func() bool {
		return strings.Contains(readDatabaseStatus(t, g).Error, "password authentication failed")
	})
	wantStanding(t, g, k, "pro")
	wantNoPassword(t, g, postgres.Password)

	rig.Must(t, os.WriteFile(file, []byte("hunter2@/?#\n"), 0o600))
	rig.Eventually(t, "the new password is used", func() bool { return readDatabaseStatus(t, g).Healthy })
	admin(t, g, "PUT", "/accounts/acme", `{"tier": "free"}`)
	wantNoPassword(t, g, "hunter2")

	rig.NewTollgate(t, "--database-password-file", file).ExpectNoStart("--database-password-file", "database-url")
	rig.NewTollgate(t, "--database-url", database, "--database-password-file", file+".missing").ExpectNoStart("--database-password-file", "no such file")
}
