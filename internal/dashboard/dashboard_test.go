package dashboard

import (
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/activerules"
	"github.com/tollgate-rls/tollgate/internal/activity"
	"github.com/tollgate-rls/tollgate/internal/admin"
	"github.com/tollgate-rls/tollgate/internal/metrics"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func get(path string, headers ...string) *httptest.ResponseRecorder {
	server := admin.NewServer(nil, admin.Replica{}, admin.Tokens{Admin: "token"})
	Mount(server, activity.New(metrics.New(activerules.New(slog.New(slog.DiscardHandler))), nil))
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
		get("/overview", "Origin", "https://example.com", "Cookie", "tollgate-token=token"), get("/overview?token=token"),
	} {
		if response.Code != http.StatusUnauthorized || response.Header().Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("got status %d with %v", response.Code, response.Header())
		}
	}
	for path, want := range map[string]string{
		"/overview": `"chart":""`, "/overview?width=9": "width: it must be from 200 to 4000", "/overview?seconds=x": "seconds: it must be",
	} {
		if got := get(path, "Authorization", "Bearer token").Body.String(); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestTheChartHasRoundTicksAndNoInlineStyle(t *testing.T) {
	label := regexp.MustCompile(`>([^<]+)</text>`)
	for highest, want := range map[float64]string{
		0: "0 0.2 0.4 0.6 0.8 1", 7: "0 2 4 6 8", 101: "0 50 100 150", 2400: "0 500 1k 1.5k 2k 2.5k", 180_000: "0 50k 100k 150k 200k",
	} {
		svg, err := drawChart([]activity.Rate{{At: time.Unix(0, 0), Refused: highest}, {At: time.Unix(1, 0)}}, time.Minute, 320)
		rig.Must(t, err)
		var labels []string
		for _, match := range label.FindAllStringSubmatch(svg, -1) {
			labels = append(labels, match[1])
		}
		if got := strings.Join(labels, " "); got != "1 min 45 s 30 s 15 s now "+want || strings.Contains(svg, "style") {
			t.Errorf("up to %v: the labels are %q, want %q, in %s", highest, got, want, svg)
		}
	}
}
