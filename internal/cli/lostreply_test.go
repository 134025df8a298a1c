package cli

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// runRemote runs a command against the admin API at addr.
func runRemote(ctx context.Context, t *testing.T, addr string, args ...string) error {
	t.Setenv("TOLLGATE_ADMIN_TOKEN", "an-admin-token-for-tests")
	cmd := NewCommand()
	cmd.SetArgs(append(args, "--admin-addr", addr, "--domain", "api"))
	cmd.SetOut(io.Discard)
	cmd.SetIn(strings.NewReader("account,tier\n"))
	return cmd.ExecuteContext(ctx)
}

func cutMidway(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, `{"id":`)
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

func TestAChangeWithNoWholeReplyMayHaveBeenApplied(t *testing.T) {
	stopWaiting := make(chan context.CancelFunc, 1)
	for name, handler := range map[string]http.HandlerFunc{
		"no reply":        func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"half a reply":    cutMidway,
		"a proxy gave up": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) },
		"the command gave up": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			(<-stopWaiting)()
			<-r.Context().Done()
		},
	} {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		for command, changes := range map[string]bool{
			"accounts set acme --tier pro": true,
			"keys revoke 0123456789abcdef": true,
			"accounts import -":            true,
			"accounts import - --dry-run":  false,
			"accounts show acme":           false,
			"explain --live api_key=ann":   false,
		} {
			ctx, cancel := context.WithCancel(t.Context())
			stopWaiting <- cancel
			err := runRemote(ctx, t, server.URL, strings.Fields(command)...)
			if err == nil || strings.Contains(err.Error(), "may have been applied") != changes {
				t.Errorf("%s, %s: got %v", command, name, err)
			}
			if len(stopWaiting) > 0 {
				<-stopWaiting
			}
			cancel()
		}
	}
}

func TestAChangeThatWasNeverSentIsNotInDoubt(t *testing.T) {
	err := runRemote(t.Context(), t, rig.FreeAddr(t), "accounts", "set", "acme", "--tier", "pro")
	if err == nil || !strings.Contains(err.Error(), "is it running") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAWholeExportReplacesTheFile(t *testing.T) {
	const old, start = "yesterday's", `{"tollgate_backup":2}` + "\n"
	const whole = start + `{"records":0}` + "\n"
	sends := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"a broken connection":       {cutMidway, old},
		"a cut that a proxy hid":    {sends(start), old},
		"a backup that is complete": {sends(whole), whole},
	} {
		server := httptest.NewServer(c.handler)
		t.Cleanup(server.Close)
		path := filepath.Join(t.TempDir(), "backup.ndjson")
		rig.Must(t, os.WriteFile(path, []byte(old), 0o600))

		err := runRemote(t.Context(), t, server.URL, "accounts", "export", path)
		if (err == nil) != (c.want == whole) {
			t.Errorf("%s: got the error %v", name, err)
		}
		text, err := os.ReadFile(path)
		rig.Must(t, err)
		files, err := os.ReadDir(filepath.Dir(path))
		rig.Must(t, err)
		if string(text) != c.want || len(files) != 1 {
			t.Errorf("%s: the file has %q, and its folder %v", name, text, files)
		}
	}
}
