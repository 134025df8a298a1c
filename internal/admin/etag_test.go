package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// ifMatch makes a call with an If-Match for each tag. It checks the status, and returns the reply's ETag.
func (a *api) ifMatch(status int, line, body string, tags ...string) string {
	a.t.Helper()
	header := http.Header{"Authorization": {"Bearer " + testTokens.Admin}}
	for _, tag := range tags {
		header.Add("If-Match", tag)
	}
	reply := a.send(header, line, body)
	var fields struct{ ETag string }
	rig.Must(a.t, json.Unmarshal(reply.Body.Bytes(), &fields))
	if reply.Code != status || reply.Header().Get("ETag") != fields.ETag {
		a.t.Fatalf("%s: got %d, the ETag %s and %s, want %d and the same tag in both", line, reply.Code, reply.Header().Get("ETag"), reply.Body, status)
	}
	return fields.ETag
}

func TestAStaleChangeToAnAccountIsRefused(t *testing.T) {
	a := newAPI(t)
	const put, get, remove = "PUT ~/accounts/acme", "GET ~/accounts/acme", "DELETE ~/accounts/acme"
	first := a.ifMatch(200, put, `{"tier": "free"}`)
	second := a.ifMatch(200, put, `{"suspended": true}`, first)
	a.ifMatch(412, put, `{"suspended": false}`, first)
	a.ifMatch(412, put, `{"suspended": false}`, "hush")
	a.ifMatch(412, remove, "", first)
	if current := a.ifMatch(200, get, ""); current != second {
		t.Errorf("the refused changes moved the tag from %s to %s", second, current)
	}

	a.ifMatch(200, remove, "", first, second)
	a.ifMatch(412, put, `{"tier": "pro"}`, second)
	a.ifMatch(412, put, `{"tier": "pro"}`, "*")
	a.ifMatch(404, get, "")
}

func TestCreatingAnAccountLeavesOneThatExistsAlone(t *testing.T) {
	a := newAPI(t)
	header := http.Header{"Authorization": {"Bearer " + testTokens.Admin}, "If-None-Match": {"*"}}
	for _, s := range []step{
		{"PUT ~/accounts/acme", `{"tier": "free"}`, 200, `"tier":"free"`},
		{"PUT ~/accounts/acme", `{"tier": "pro"}`, 412, "it exists already"},
		{"PUT ~/accounts/listed", `{"tier": "pro"}`, 412, "it exists already"},
	} {
		reply := a.send(header, s.line, s.body)
		if reply.Code != s.status || !strings.Contains(reply.Body.String(), s.want) {
			t.Errorf("%s %s: got %d %s, want %d and %s", s.line, s.body, reply.Code, reply.Body, s.status, s.want)
		}
	}
	a.play(step{"GET ~/accounts?tier=free", "", 200, `"total":2`})
}

func TestAStaleRevertIsRefused(t *testing.T) {
	a := newAPI(t)
	const put, revert = "PUT ~/tiers/pro/override", "DELETE ~/tiers/pro/override"
	inFile := a.ifMatch(200, "GET ~/tiers/pro", "")
	mine := a.ifMatch(200, put, `{"limits": {"capacity": 5, "refill_rate": 1}}`, inFile)
	theirs := a.ifMatch(200, put, `{"limits": {"capacity": 6, "refill_rate": 1}}`, mine)
	a.ifMatch(412, revert, "", mine)
	a.ifMatch(200, revert, "", theirs)
}

func TestOfSeveralSavesAtOnceOneSucceeds(t *testing.T) {
	server := httptest.NewServer(newAPI(t).server)
	defer server.Close()
	client := Client{URL: server.URL, Token: testTokens.Admin}
	pro := TierPath{DomainPath: DomainPath{Domain: "api"}, Tier: "pro"}
	read, err := GetTier.Call(t.Context(), client, pro, None{})
	rig.Must(t, err)

	statuses := make([]int, 4)
	var saves sync.WaitGroup
	for i := range statuses {
		saves.Go(func() {
			override := accounts.TierOverride{Limits: fmt.Appendf(nil, `{"capacity": %d, "refill_rate": 1}`, i+1)}
			_, err := OverrideTier.Call(t.Context(), client, TierIfMatch{pro, Precondition{accounts.IfMatch(read.ETag)}}, override)
			if problem, ok := errors.AsType[*Problem](err); ok {
				statuses[i] = problem.Status
			} else if err == nil {
				statuses[i] = http.StatusOK
			}
		})
	}
	saves.Wait()
	slices.Sort(statuses)
	if !slices.Equal(statuses, []int{200, 412, 412, 412}) {
		t.Errorf("got the statuses %v", statuses)
	}
}
