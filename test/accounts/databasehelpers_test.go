package accounts_test

import (
	"database/sql"
	"encoding/json"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// databases has, for each way to reach a database, a function that makes an empty one and returns its URL.
var databases = map[string]func(*testing.T) string{
	"sqlite":    func(t *testing.T) string { return rig.SQLiteURL(t) },
	"postgres":  func(t *testing.T) string { return rig.SharedPostgres(t).NewDatabase(t) },
	"pgbouncer": func(t *testing.T) string { return rig.StartPgBouncer(t, rig.SharedPostgres(t)).NewDatabase(t) },
}

// openSQL connects to a --database-url as an operator's SQL client would.
func openSQL(t *testing.T, url string) *sql.DB {
	t.Helper()
	driver := "pgx"
	if path, isFile := strings.CutPrefix(url, "sqlite:"); isFile {
		driver, url = "sqlite", path+"?_pragma=busy_timeout(60000)"
	}
	db, err := sql.Open(driver, url)
	rig.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// selectTexts runs a query that has one column.
func selectTexts(t *testing.T, db *sql.DB, query string) (texts []string) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	rig.Must(t, err)
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var text string
		rig.Must(t, rows.Scan(&text))
		texts = append(texts, text)
	}
	rig.Must(t, rows.Err())
	return texts
}

func execSQL(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statement)
	rig.Must(t, err)
}

// databaseStatus is what /status says of the database.
type databaseStatus struct {
	Kind    string
	Healthy bool
	Error   string
}

func readDatabaseStatus(t *testing.T, g *rig.Tollgate) databaseStatus {
	t.Helper()
	var status struct{ Database databaseStatus }
	rig.Must(t, json.Unmarshal([]byte(g.Admin("GET", "/status", "").Body), &status))
	return status.Database
}

func wantDatabase(t *testing.T, g *rig.Tollgate, want databaseStatus) {
	t.Helper()
	if got := readDatabaseStatus(t, g); got != want {
		t.Errorf("the database's status is %+v, want %+v", got, want)
	}
}

// wantRefusal makes a call below the domain's path, which must get a status and say a text.
func wantRefusal(t *testing.T, g *rig.Tollgate, method, path, body string, status int, text string) rig.Response {
	t.Helper()
	response := g.Admin(method, "/domains/api"+path, body)
	if response.Status != status || !strings.Contains(response.Body, text) {
		t.Errorf("%s %s: got %d %s, want %d with %q", method, path, response.Status, response.Body, status, text)
	}
	return response
}

// wantNoPassword searches all that a running replica shows.
func wantNoPassword(t *testing.T, g *rig.Tollgate, password string) {
	t.Helper()
	commandLine := rig.Fetch(t, "GET", "http://"+g.AdminAddr+"/debug/pprof/cmdline", "", "Authorization", "Bearer "+g.AdminToken)
	for place, text := range map[string]string{
		"/status":      g.Admin("GET", "/status", "").Body,
		"/audit":       g.Admin("GET", "/audit", "").Body,
		"/export":      g.Admin("GET", "/export", "").Body,
		"/debug/pprof": commandLine.Body,
		"/metrics":     g.Get("/metrics").Body,
		"/readyz":      g.Get("/readyz").Body,
		"the log":      g.Log(),
	} {
		if strings.Contains(text, password) {
			t.Errorf("the password is in %s: %s", place, text)
		}
	}
}
