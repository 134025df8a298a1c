package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func recipe(t *testing.T, heading string) []string { return rig.Examples(t, "recipes.md", heading) }

func startRecipe(t *testing.T, handler http.HandlerFunc, rules string, envoyBlocks ...string) *stack {
	return startStack(t, rig.BootstrapWith(t, envoyBlocks...), handler, "--rules", rig.Write(t, "rules.yaml", rules))
}

func TestEnvoyRecipeBearerKeys(t *testing.T) {
	t.Parallel()
	cmd := exec.Command("sh", "-c", recipe(t, "Keys in `Authorization: Bearer`")[0])
	cmd.Dir = rig.Root()
	bootstrap, err := cmd.Output()
	rig.Must(t, err)
	s := startStack(t, string(bootstrap), nil)
	start := time.Now()
	s.Get("/", "authorization", "Bearer demo-free")
	admitted, _ := s.exhaust("/", "authorization", "bearer demo-free")
	expectBucket(t, 1+admitted, 20, 0.1, start)
	if status := s.Get("/", "authorization", "Bearer made-up").Status; status != 401 {
		t.Errorf("an unknown key gets %d", status)
	}
}

// awayFromMidnight keeps a daily window from turning during a test.
func awayFromMidnight() {
	if left := time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)); left < time.Minute {
		time.Sleep(left)
	}
}

func TestEnvoyRecipeCostlyRoute(t *testing.T) {
	t.Parallel()
	awayFromMidnight()
	blocks := recipe(t, "A costly route, by plan")
	s := startRecipe(t, nil, blocks[0], blocks[1])
	if admitted, refusal := s.exhaust("/export?all", "x-api-key", "demo-free"); admitted != 2 || !strings.Contains(refusal.Body, `"exports"`) {
		t.Errorf("admitted %d exports, then %+v", admitted, refusal)
	}
	for path, want := range map[string]int{"//export": 429, "/a/../EXPORT": 429, "/other": 200} {
		if got := s.Get(path, "x-api-key", "demo-free").Status; got != want {
			t.Errorf("%s gets %d, want %d", path, got, want)
		}
	}
	for range 5 {
		if status := s.Get("/export", "x-api-key", "demo-pro").Status; status != 200 {
			t.Errorf("an unlimited export gets %d", status)
		}
	}
}

func TestEnvoyRecipePerUser(t *testing.T) {
	t.Parallel()
	const secret = "a secret of thirty-two bytes ...."
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	token := func(claims string) []string {
		signed := encode(`{"alg":"HS256"}`) + "." + encode(claims)
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(signed))
		return []string{"authorization", "Bearer " + signed + "." + encode(string(mac.Sum(nil)))}
	}
	blocks := recipe(t, "Per user, from a JWT or a header")
	jwks := rig.Write(t, "jwks.json", `{"keys":[{"kty":"oct","alg":"HS256","k":"`+encode(secret)+`"}]}`)
	byToken := startRecipe(t, nil, blocks[0], rig.Edit(t, blocks[1], "/etc/envoy/jwks.json", jwks), blocks[2])
	byHeader := startRecipe(t, nil, blocks[0], blocks[3])
	for _, c := range []struct {
		user, plan string
		want       int
	}{{"ann", "free", 2}, {"bob", "no such plan", 2}, {"ann", "pro", 3}} {
		withToken, _ := byToken.exhaust("/", token(fmt.Sprintf(`{"sub":%q,"plan":%q}`, c.user, c.plan))...)
		withHeader, _ := byHeader.exhaust("/", "x-user", c.user, "x-plan", c.plan)
		if withToken != c.want || withHeader != c.want {
			t.Errorf("%+v: admitted %d by token and %d by header", c, withToken, withHeader)
		}
	}
	if admitted, _ := byToken.exhaust("/", token(`{}`)...); admitted != 2 {
		t.Errorf("a token with no claims is admitted %d times", admitted)
	}
}

func TestEnvoyRecipeEvenFlow(t *testing.T) {
	t.Parallel()
	blocks := recipe(t, "An even flow to the backend")
	// A longer timeout leaves the turns their room on a busy machine.
	bootstrap := rig.Edit(t, rig.BootstrapWith(t, blocks[1]), "   timeout: 1s\n                      failure", "   timeout: 30s\n                      failure")
	s := startStack(t, bootstrap, nil, "--rules", rig.Write(t, "rules.yaml", blocks[0]))
	start := time.Now()
	var requests sync.WaitGroup
	for range 10 {
		requests.Go(func() {
			if response, err := rig.Try("GET", "http://"+s.Addr, ""); err != nil || response.Status != 200 {
				t.Errorf("got %+v, %v", response, err)
			}
		})
	}
	requests.Wait()
	// A slow machine can make a request late, but never early.
	for turn, arrival := range s.backend.Arrivals() {
		if after := arrival.At.Sub(start); after < time.Duration(turn)*50*time.Millisecond {
			t.Errorf("request %d reached the backend after only %v", turn+1, after)
		}
	}
}

func TestEnvoyRecipeAllowAndDenyLists(t *testing.T) {
	t.Parallel()
	behindProxy := rig.Edit(t, rig.Bootstrap(t), "xff_num_trusted_hops: 0", "xff_num_trusted_hops: 1")
	s := startStack(t, behindProxy, nil, "--rules", rig.Write(t, "rules.yaml", recipe(t, "Allow and deny lists")[0]))
	for _, c := range []struct {
		addresses []string
		want      string
	}{
		{[]string{"203.0.113.9", "2001:db8:bad:1::1", "::ffff:203.0.113.9", "198.51.100.1, 203.0.113.9"}, "403 403 403 403"},
		{slices.Repeat([]string{"203.0.113.7"}, 4), "200 200 200 200"},
		{slices.Repeat([]string{"192.0.2.1"}, 3), "200 200 429"},
		{[]string{"2001:db8::1", "2001:db8::2", "2001:db8::3", "2001:db8:0:1::1"}, "200 200 429 200"},
	} {
		var got []string
		for _, address := range c.addresses {
			got = append(got, fmt.Sprint(s.Get("/", "x-forwarded-for", address).Status))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%v get %v, want %s", c.addresses, got, c.want)
		}
	}
}
