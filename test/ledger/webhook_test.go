package ledger_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const webhookSecret = "whsec_hunter2hunter2hunter2hunter2hunter2A"

// startReceiver takes webhooks at an address, and verifies them. The map has their bodies by id.
func startReceiver(t *testing.T, addr string) *sync.Map {
	verifier, err := standardwebhooks.NewWebhook(webhookSecret)
	rig.Must(t, err)
	var bodies sync.Map
	server := &httptest.Server{Config: &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = verifier.Verify(body, r.Header)
		}
		if err != nil {
			t.Errorf("%v: %s", err, body)
		}
		bodies.Store(r.Header.Get("webhook-id"), body)
	})}}
	server.Listener, err = net.Listen("tcp", addr)
	rig.Must(t, err)
	server.Start()
	t.Cleanup(server.Close)
	return &bodies
}

func TestReplicasThatCrossAThresholdTogetherMakeOneEvent(t *testing.T) {
	t.Parallel()
	addr := rig.FreeAddr(t)
	f, _ := startOnRedis(t, rulesText, "--webhook-url", "http://"+addr, "--webhook-secret", webhookSecret)
	f.addAccounts("watched", 1)
	f.addReplicas(2)
	waitUntilOutbox := func(what string, isDone func(listed string) bool) {
		rig.EventuallyEvery(t, 100*time.Millisecond, what, func() bool { return isDone(f.MustAdmin("GET", "/webhooks", "")) })
	}

	inParallel(90, func(n int) { f.spend(n, 0, 1) })
	waitUntilOutbox("an attempt has failed", func(listed string) bool { return strings.Contains(listed, `"failing"`) })
	bodies := startReceiver(t, addr)
	inParallel(9, func(n int) { f.spend(n, 0, 1) })
	f.WaitUntilBooked()
	waitUntilOutbox("all is delivered", func(listed string) bool { return !strings.Contains(listed, "quota.reached") })

	events := 0
	for _, body := range bodies.Range {
		events++
		var event struct {
			Type string
			Data struct {
				Account       string
				Percent, Used int
			}
		}
		rig.Must(t, json.Unmarshal(body.([]byte), &event))
		if data := event.Data; event.Type != "quota.reached" || data.Account != rig.NumberedAccount(0) || data.Percent != 80 || data.Used < 80 {
			t.Errorf("got %s", body)
		}
	}
	if events != 1 {
		t.Errorf("got %d events, want 1", events)
	}
}

func TestAnEventThatAReplicaWithNoURLMakesIsSentByAnother(t *testing.T) {
	t.Parallel()
	f, _ := startOnRedis(t, rulesText)
	f.addAccounts("watched", 2)
	f.spend(0, 0, 90)
	f.WaitUntilBooked()

	addr := rig.FreeAddr(t)
	bodies := startReceiver(t, addr)
	sender := rig.StartTollgate(t, slices.Concat(f.args, []string{"--webhook-url", "http://" + addr, "--webhook-secret", webhookSecret})...)
	rig.Eventually(t, "the first replica knows of the sender", func() bool { return f.Admin("GET", "/webhooks", "").Status == http.StatusOK })
	sender.Stop() // so that it cannot be the one that makes the event
	f.spend(0, 1, 90)
	f.WaitUntilBooked()

	sender.Start()
	rig.EventuallyEvery(t, 100*time.Millisecond, "nothing waits", func() bool {
		return strings.Contains(f.MustAdmin("GET", "/webhooks?state=waiting", ""), `"total":0`)
	})
	var got []string
	for _, body := range bodies.Range {
		got = append(got, string(body.([]byte)))
	}
	if len(got) != 1 || !strings.Contains(got[0], rig.NumberedAccount(1)) {
		t.Errorf("got %q, want only the event from after the URL was set", got)
	}
}
