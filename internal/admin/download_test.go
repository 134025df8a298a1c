package admin

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/internal/platform/progress"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// pipeListener accepts connections that have no buffer, so a reader that stops holds the writer up at once.
type pipeListener chan net.Conn

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
func (l pipeListener) Close() error   { close(l); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, isOpen := <-l; isOpen {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// beginExport returns the body of an export, of which nothing has been read.
func (l pipeListener) beginExport(t *testing.T) io.Reader {
	ours, theirs := net.Pipe()
	t.Cleanup(func() { _ = ours.Close() })
	l <- theirs
	request := httptest.NewRequest(http.MethodGet, Prefix+"/export", nil)
	request.Header.Set("Authorization", "Bearer "+testTokens.Admin)
	rig.Must(t, request.Write(ours))
	response, err := http.ReadResponse(bufio.NewReader(ours), request) //nolint:bodyclose // its connection is closed
	rig.Must(t, err)
	return response.Body
}

func (a *api) importAccounts(count int) {
	request := httptest.NewRequest(http.MethodPost, Prefix+"/domains/api/import", strings.NewReader(rig.NumberedAccounts("pro", count)))
	if reply := serve(a.server, request); reply.Code != http.StatusOK {
		a.t.Fatal(reply.Body)
	}
}

func TestAStalledExportIsBrokenOffAndLetsGoOfTheDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, listener := newAPI(t), make(pipeListener)
		a.importAccounts(200)
		server := &http.Server{Handler: a.server}
		go func() { _ = server.Serve(listener) }()
		defer func() { _ = server.Close() }()

		stalled := listener.beginExport(t)
		a.importAccounts(201)
		if later, err := io.ReadAll(listener.beginExport(t)); err != nil || !strings.Contains(string(later), `{"records":`) {
			t.Errorf("the export after a stalled one got %v", err)
		}
		if _, err := io.ReadAll(stalled); err == nil {
			t.Error("the stalled export passes for whole")
		}
		// SQLite cannot empty its log while a transaction reads an earlier state.
		a.importAccounts(202)
		type checkpoint struct {
			Busy  int `db:"busy"`
			Log   int `db:"log"`
			Moved int `db:"checkpointed"`
		}
		if got, err := database.One[checkpoint](t.Context(), &a.db.Session, "PRAGMA wal_checkpoint(TRUNCATE)"); err != nil || got.Busy != 0 {
			t.Errorf("the checkpoint got %+v, %v", got, err)
		}
	})
}

func TestAnImportAndARestoreTellHowFarTheyAre(t *testing.T) {
	stagesOf := func(a *api, call func(context.Context, Client) error) (stages []string) {
		server := httptest.NewServer(a.server)
		defer server.Close()
		ctx := progress.WithListener(t.Context(), func(report progress.Report) {
			if report.Done > report.Total {
				t.Errorf("got %+v", report)
			}
			stages = append(stages, report.Stage)
		})
		rig.Must(t, call(ctx, Client{URL: server.URL, Token: testTokens.Admin}))
		return slices.Compact(stages)
	}
	source := newAPI(t)
	source.server.replica.Usages.Ledger = source.server.replica.Ledger
	ofImport := stagesOf(source, func(ctx context.Context, client Client) error {
		_, err := Import.Call(ctx, client, ImportQuery{DomainPath: DomainPath{Domain: "api"}}, strings.NewReader("account,tier,quota_used\nann,pro,3\n"))
		return err
	})
	backup := serve(source.server, httptest.NewRequest(http.MethodGet, Prefix+"/export", nil)).Body
	ofRestore := stagesOf(newAPI(t), func(ctx context.Context, client Client) error {
		_, err := Restore.Call(ctx, client, RestoreQuery{}, backup)
		return err
	})
	const want = "Comparing accounts, Writing accounts, Loading accounts, Setting usage; " +
		"Comparing accounts, Merging the ledger, Writing accounts, Writing the audit trail, Loading accounts, Loading quotas"
	if got := strings.Join(ofImport, ", ") + "; " + strings.Join(ofRestore, ", "); got != want {
		t.Errorf("the stages are %s", got)
	}
}
