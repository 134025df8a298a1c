package accounts_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/billing/webhooks"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const webhookSecret = "whsec_hunter2hunter2hunter2hunter2hunter2A"

// queueWebhook adds an event for the account acme to a database's outbox.
func queueWebhook(t *testing.T, databaseURL string) {
	db, err := database.Open(database.Options{URL: databaseURL})
	rig.Must(t, err)
	defer func() { _ = db.Close() }()
	events := []webhooks.Event{{Type: webhooks.CreditSpent, Domain: "api", Account: "acme", At: time.Now(), Data: json.RawMessage(`{}`)}}
	rig.Must(t, db.Write(t.Context(), func(tx *database.Tx) error { return webhooks.NewOutbox(db).Add(t.Context(), tx, events) }))
}

func TestAFailedWebhookIsListedAndRetriedByCommand(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	receiver := rig.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		if !mended.Load() {
			http.Error(w, "cannot POST "+r.RequestURI, http.StatusNotFound)
		}
	})
	databaseURL := databases["postgres"](t)
	g := rig.NewTollgate(t, "--database-url", databaseURL, "--log-level", "debug")
	g.Env = append(g.Env, "TOLLGATE_WEBHOOK_SECRET="+webhookSecret, "TOLLGATE_WEBHOOK_URL=http://user:hunter2@"+receiver.Addr+"/hunter2?token=hunter2")
	g.Start()
	g.WaitUntilReady()
	queueWebhook(t, databaseURL)
	rig.Eventually(t, "an attempt has failed", func() bool { return strings.Contains(g.Admin("GET", "/webhooks", "").Body, `"failing"`) })

	// The delivery is made to have failed for five days. That is repeated, since an attempt may be under way.
	db := openSQL(t, databaseURL)
	rig.Eventually(t, "the retries are over", func() bool {
		execSQL(t, db, "UPDATE tollgate_outbox SET failing_since_micros = (queued_at - 5*86400) * 1000000")
		return g.Metric("tollgate_webhooks_undelivered", `state="failed"`) == 1
	})
	listed := run(t, g, "webhooks", "list", "acme", "--state", "failed")
	wantText(t, listed, "credit.spent", "acme", "failed", "status 404 Not Found")
	id := strings.Fields(strings.Split(listed, "\n")[1])[0]
	for args, want := range map[string]string{
		"retry":                    "either a webhook's id or --all",
		"retry --all " + id:        "either a webhook's id or --all",
		"retry hunter2":            "msg_ and 32 hex digits",
		"retry --all --domain api": "leave out --domain",
	} {
		_, stderr, _ := try(t, g, "", strings.Fields("webhooks "+args)...)
		wantText(t, stderr, want)
	}
	if shown := run(t, g, "webhooks", "list", "--json"); strings.Contains(shown, "hunter2") {
		t.Errorf("a secret is in %s", shown)
	}

	mended.Store(true)
	wantText(t, run(t, g, "webhooks", "retry", id), "Queued 1 webhook again.")
	rig.Eventually(t, "it is delivered", func() bool { return g.Metric("tollgate_webhook_attempts_total", `result="success"`) == 1 })
	rig.Eventually(t, "it is deleted", func() bool { return len(selectTexts(t, db, "SELECT id FROM tollgate_outbox")) == 0 })
	wantText(t, run(t, g, "webhooks", "retry", "--all"), "Queued 0 webhooks again.")
	wantNotInLog(t, g, "hunter2")
}

func TestWebhookSettingsThatCannotWorkStopTheStart(t *testing.T) {
	t.Parallel()
	url, secret := "--webhook-url=http://user:hunter2@"+rig.FreeAddr(t)+"/hunter2", "--webhook-secret="+webhookSecret
	for want, args := range map[string][]string{
		"--webhook-url: it needs TOLLGATE_WEBHOOK_SECRET": {url},
		"--webhook-secret: a secret is whsec_":            {url, "--webhook-secret=hunter2"},
		"--webhook-secret: it needs --webhook-url":        {secret},
		"--webhook-url: it must be an https://":           {url + "%zz", secret},
		"webhooks need a database; set --database-url":    {url, secret, "--redis-url", rig.StartRedis(t).URL()},
	} {
		g := rig.NewTollgate(t, args...)
		g.ExpectNoStart(want)
		wantNotInLog(t, g, "hunter2")
	}
}
