package webhooks

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestABadURLOrSecretIsRefused(t *testing.T) {
	good := "http://" + rig.FreeAddr(t)
	for _, c := range []struct {
		url, secret string
		want        error
	}{
		{good, testSecret, nil},
		{good, strings.TrimPrefix(testSecret, "whsec_"), nil},
		{good, "", ErrBadSecret},
		{good, "whsec_", ErrBadSecret},
		{good, "whsec_c2hvcnQ=", ErrBadSecret},
		{good, "a long phrase that is not in base64 at all", ErrBadSecret},
		{rig.Edit(t, good, "http://", ""), testSecret, ErrBadURL},
		{rig.Edit(t, good, "http://", "ftp://"), testSecret, ErrBadURL},
		{rig.Edit(t, good, "//", "//user:hush%zz@"), testSecret, ErrBadURL},
		{"https:///path", testSecret, ErrBadURL},
	} {
		if _, err := NewReceiver(c.url, c.secret); !errors.Is(err, c.want) {
			t.Errorf("%s with %q gives %v, want %v", c.url, c.secret, err, c.want)
		}
	}
}

// postTo makes one attempt, with a password and a token in the URL.
func postTo(t *testing.T, url string) failure {
	receiver, err := NewReceiver(rig.Edit(t, url, "//", "//user:hush%2F@")+"/hush?token=hush", testSecret)
	rig.Must(t, err)
	if why := receiver.post(t.Context(), newID(), []byte(`{}`)); why != nil {
		return *why
	}
	return failure{}
}

func TestEachKindOfReplyIsDescribedWithoutQuotingIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		want   failure
	}{
		"credentials": {func(w http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); password != "hush/" || r.RequestURI != "/hush?token=hush" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}, failure{}},
		"endless body": {func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 4096))
			}
		}, failure{}},
		"huge header": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Padding", strings.Repeat("x", 2*maxReplyBytes))
		}, failure{reason: "no valid HTTP reply", unavailable: true}},
		"redirect": {func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/hush/moved", http.StatusTemporaryRedirect)
		}, failure{reason: "status 307 Temporary Redirect; redirects are not followed"}},
		"body with the URL": {func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, "cannot POST "+r.RequestURI, http.StatusNotFound)
		}, failure{reason: "status 404 Not Found"}},
		"echo": {func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "POST "+r.RequestURI+" HTTP/1.1\r\n\r\n")
			_ = conn.Close()
		}, failure{reason: "no valid HTTP reply", unavailable: true}},
		"busy": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusTooManyRequests)
		}, failure{reason: "status 429 Too Many Requests", unavailable: true, retryAfter: 7 * time.Second}},
		"hang-up": {hangUp, failure{reason: "the connection was closed before a reply", unavailable: true}},
	} {
		server := startReceiver(t)
		server.answerWith(c.answer)
		if got := postTo(t, server.URL); got != c.want || len(server.arrived()) != 1 {
			t.Errorf("%s gives %+v after %d requests, want %+v", name, got, len(server.arrived()), c.want)
		}
	}
}

func TestEachFailureToConnectIsDescribed(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewUnstartedServer(status(http.StatusOK))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	for url, want := range map[string]string{
		"http://" + rig.FreeAddr(t): "connection refused",
		untrusted.URL:               "unknown authority",
		rig.Edit(t, startReceiver(t).URL, "http:", "https:"): "does not speak TLS",
	} {
		if got := postTo(t, url); !strings.Contains(got.reason, want) || !got.unavailable {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}
