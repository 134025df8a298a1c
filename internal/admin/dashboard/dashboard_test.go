package dashboard

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/admin"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func get(path string, headers ...string) *httptest.ResponseRecorder {
	server := admin.NewServer(nil, admin.Replica{}, admin.Tokens{Admin: "token"})
	Mount(server)
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	server.ServeHTTP(response, request)
	return response
}

func TestEveryFileIsServedUnderThePolicy(t *testing.T) {
	types := map[string]string{"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
	rig.Must(t, fs.WalkDir(embedded, "web", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		response := get(strings.TrimSuffix(strings.TrimPrefix(path, "web"), "index.html"))
		_, extension, _ := strings.Cut(entry.Name(), ".")
		policy := response.Header().Get("Content-Security-Policy")
		if response.Code != 200 || !strings.HasPrefix(response.Header().Get("Content-Type"), types[extension]) ||
			!strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: status %d with %v", path, response.Code, response.Header())
		}
		return nil
	}))
}

func TestFiguresNeedTheTokenInAHeader(t *testing.T) {
	// These are all that another site could make a browser send.
	for _, response := range []*httptest.ResponseRecorder{
		get("/api/v1/activity", "Origin", "https://example.com", "Cookie", "tollgate-token=token"), get("/api/v1/activity?token=token"),
	} {
		if response.Code != http.StatusUnauthorized || response.Header().Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("got status %d with %v", response.Code, response.Header())
		}
	}
}
