package deploy

import (
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestAPodTakesItsWebhookSettingsFromSecrets(t *testing.T) {
	t.Parallel()
	url := "http://" + rig.StartBackend(t, nil).Addr
	common := patient + someAdmin + `replicas: 1
database: {url: "sqlite:/var/lib/tollgate/tollgate.db", volumeClaim: accounts}
`
	secrets := objects{"admin": {"token": adminToken}, "hooks": {"url": url + "?token=hunter2", "secret": "whsec_" + strings.Repeat("A", 32)}}
	for _, webhook := range []string{"url: '" + url + "'", "urlSecret: hooks"} {
		redis := "redis: {url: " + rig.StartRedis(t).URL() + "}\n"
		r := render(t, "tollgate", "tollgate", common+redis+"webhook: {signingSecret: hooks, "+webhook+"}")
		r.claims = map[string]string{"accounts": t.TempDir()}
		pod := r.start(t, secrets)
		pod.AdminToken = adminToken
		if got := pod.Admin("GET", "/webhooks", ""); got.Status != 200 {
			t.Errorf("with %s, the pod answers %+v", webhook, got)
		}
	}
}

func TestWrongWebhookValuesSayWhatToSet(t *testing.T) {
	t.Parallel()
	for set, want := range map[string]string{
		"webhook.url=https://billing,webhook.urlSecret=s":     "not both",
		"webhook.url=billing":                                 "must start with https://",
		"webhook.url=https://user:hunter2@billing":            "use webhook.urlSecret",
		"webhook.url=https://billing?token=hunter2":           "use webhook.urlSecret",
		"webhook.urlSecret=s":                                 "set webhook.signingSecret",
		"webhook.url=https://billing,webhook.signingSecret=s": "set database.url",
		"webhook.signingSecret=s":                             "needs webhook.url",
		"settings.webhook-secret=hunter2":                     "set webhook.signingSecret instead",
	} {
		_, err := helm(t, "template", chart, "--set", "image.repository=tollgate,redis.url=redis://r", "--set", set)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %s", set, err, want)
		}
	}
}
