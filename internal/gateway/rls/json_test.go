package rls

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestJSON(t *testing.T) {
	f := newFixture(t, rules)
	const token = `"descriptors":[{"entries":[{"key":"token","value":"sk_secret"}]}]`
	for _, c := range []struct {
		body   string
		status int
		want   string
	}{
		{"\uFEFF" + `{"domain":"d","hits_addend":"1",` + token + "}\r\n", 200, `"unit":"WEEK"`},
		{`{"domain":"d",` + token + `}`, 429, `{"overallCode":"OVER_LIMIT"`},
		{``, 400, "POST a request such as"},
		{`{` + token + `}`, 400, "no domain"},
		{`{"domain":"d"}`, 400, "no descriptors"},
		{`{"domian":"d"}`, 400, `unknown field "domian"`},
		{`{"domain":"d","hitsAddend":"sk_secret"}`, 400, "(line 1:28): invalid value for uint32 field hitsAddend"},
		{`{"domain":"d","descriptors":["sk_secret"]}`, 400, "(line 1:30): unexpected token"},
		{`{"domain":sk_secret}`, 400, "(line 1:11): invalid value"},
		{strings.Repeat(" ", maxJSONBytes+1), 400, "up to 4 MiB"},
	} {
		response := httptest.NewRecorder()
		f.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/json", strings.NewReader(c.body)))
		if body := response.Body.String(); response.Code != c.status || !strings.Contains(body, c.want) || strings.Contains(body, "sk_secret") {
			t.Errorf("%.60s: %d %s", c.body, response.Code, body)
		}
		if got := response.Header().Get("Retry-After"); (got == "604800") != (c.status == 429) {
			t.Errorf("%.60s: Retry-After is %q", c.body, got)
		}
	}
}
