package admin

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/observe/activity"
)

func serve(server *Server, request *http.Request) *httptest.ResponseRecorder {
	request.Header.Set("Authorization", "Bearer "+testTokens.Admin)
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, request)
	return reply
}

func TestAnUnexpectedErrorIsA500ThatRepeatsNothing(t *testing.T) {
	var log bytes.Buffer
	server := NewServer(nil, Replica{Log: slog.New(slog.NewTextHandler(&log, nil))}, testTokens)
	broken := func(request, None, None) (None, error) { return None{}, errors.New("hush went wrong") }
	register(server, Spec{Route: "GET /broken", Role: Reader, SkipRefresh: true}, broken)
	reply := serve(server, httptest.NewRequest(http.MethodGet, Prefix+"/broken", nil))
	if reply.Code != http.StatusInternalServerError || strings.Contains(reply.Body.String(), "hush") {
		t.Errorf("got %d %s", reply.Code, reply.Body)
	}
	if !strings.Contains(log.String(), "hush went wrong") {
		t.Errorf("the log lacks the cause: %s", &log)
	}
}

func TestABodyThatCannotBeReadIsTheCallersFault(t *testing.T) {
	a := newAPI(t)
	const importPath, keysPath = "/domains/api/import", "/domains/api/accounts/listed/keys"
	broken := func(start string) io.Reader {
		return io.MultiReader(strings.NewReader(start), iotest.ErrReader(errors.New("hush")))
	}
	const unknownLength = -1
	for _, c := range []struct {
		path   string
		body   io.Reader
		length int64
		status int
		want   string
	}{
		{keysPath, broken(`{"key"`), unknownLength, 400, "body: it could not be read"},
		{importPath, broken("account,tier\na,pro\n"), unknownLength, 400, "body: it could not be read"},
		{"/restore", broken(`{"tollgate_backup":2}`), unknownLength, 400, "body: it could not be read"},
		{keysPath, strings.NewReader(strings.Repeat(" ", MaxBodyBytes+1)), unknownLength, 413, "larger than 64 KiB"},
		{importPath, http.NoBody, 1<<30 + 1, 413, "larger than 1024 MiB"},
		{"/restore", http.NoBody, 8<<30 + 1, 413, "larger than 8192 MiB"},
		{"/restore", strings.NewReader(`{"tollgate_backup":2} {"records":0}`), 8 << 30, 200, `"restored":0`},
	} {
		request := httptest.NewRequest(http.MethodPost, Prefix+c.path, c.body)
		request.ContentLength = c.length
		reply := serve(a.server, request)
		answer := reply.Body.String()
		if reply.Code != c.status || !strings.Contains(answer, c.want) || strings.Contains(answer, "hush") {
			t.Errorf("%s: got %d %s, want %d and %s", c.path, reply.Code, answer, c.status, c.want)
		}
	}
	a.play(step{"GET ~/accounts/a", "", 404, `"field":"account"`})
}

func TestALimitsNameMayHaveAnEscapedEmoji(t *testing.T) {
	const limits = `{"limits": {"name": "fast \ud83d\ude80", "capacity": 5, "refill_rate": 1}}`
	newAPI(t).play(
		step{"PUT ~/tiers/pro/override", limits, 200, `"name":"fast 🚀"`},
		step{"PUT ~/accounts/acme", `{"tier": "pro"}`, 200, `"tier":"pro"`},
		step{"PUT ~/accounts/acme", limits, 200, `"name":"fast 🚀"`},
	)
}

func TestADownloadThatFailsNeverPassesForWhole(t *testing.T) {
	for written, want := range map[int]string{0: "the database is down", 1 << 16: "the download was cut short"} {
		api := NewServer(nil, Replica{Log: slog.New(slog.DiscardHandler)}, testTokens)
		failing := func(to io.Writer) error {
			_, _ = io.Copy(to, bytes.NewReader(make([]byte, written)))
			return &apierror.Error{Kind: apierror.Unavailable, Message: "the database is down"}
		}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { api.writeFile(w, Export.Spec, failing) }))
		t.Cleanup(server.Close)

		download, err := Export.Call(t.Context(), Client{URL: server.URL}, ExportQuery{}, None{})
		if err == nil {
			err = download(io.Discard)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %d bytes: got %v, want %s", written, err, want)
		}
	}
}

// A struct tag cannot name a constant, so its numbers are checked here.
func TestTheBoundsOfParametersAreThoseOfTheirPackages(t *testing.T) {
	limit, _ := reflect.TypeFor[PageQuery]().FieldByName("Limit")
	if got := limit.Tag.Get("default"); got != strconv.Itoa(accounts.DefaultPageSize) {
		t.Errorf("the default page has %s items", got)
	}
	server := httptest.NewServer(newAPI(t).server)
	defer server.Close()
	client := Client{URL: server.URL, Token: testTokens.Read}
	for excess, wantRefusal := range []bool{false, true} {
		_, pageErr := ListEvents.Call(t.Context(), client, EventsQuery{PageQuery: PageQuery{Limit: accounts.MaxPageSize + excess}}, None{})
		_, spanErr := GetActivity.Call(t.Context(), client, SpanQuery{Seconds: int(activity.Memory.Seconds()) + excess}, None{})
		if (pageErr != nil) != wantRefusal || (spanErr != nil) != wantRefusal {
			t.Errorf("%d over the largest: got %v and %v", excess, pageErr, spanErr)
		}
	}
}
