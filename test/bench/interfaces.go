package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// The rules of a seller grow with its accounts.
const accountsPerRoute, accountsPerModel = 10, 50

// sellerRules have routes and models for a seller of some accounts. An account's first request makes a webhook event.
func sellerRules(accounts int) string {
	var text strings.Builder
	text.WriteString(`domain: api
scopes: {usd: {cost: priced, currency: USD, reserve: 0.05}}
tiers:
  pro:
    - {name: rate, capacity: 100, refill_rate: 10}
    - {name: monthly, amount: 100, unit: month, notify_at: [1]}
    - {name: spend, scope: usd, prices: standard, amount: 1000, unit: month}
prices:
  standard:
`)
	for n := range accounts / accountsPerModel {
		fmt.Fprintf(&text, "    model-%d: {per: 1000000, input: 2.50, output: %d}\n", n, 1+n%20)
	}
	text.WriteString("routes:\n  - {match: POST /v1/chat, scopes: [usd]}\n")
	for n := range accounts / accountsPerRoute {
		fmt.Fprintf(&text, "  - {match: 'GET /v1/resource%d/{id}', cost: %d}\n", n, 1+n%5)
	}
	return text.String()
}

// reportInterfaces times the ways in that no other workload calls, for a small seller and for one 100 times as large.
func reportInterfaces(t rig.T, l load) string {
	small, large := timeSeller(t, l.keys/100), timeSeller(t, l.keys)
	var report strings.Builder
	fmt.Fprintf(&report, "| Seconds | %d accounts | %d accounts |\n|---|--:|--:|", l.keys/100, l.keys)
	for i := range small {
		fmt.Fprintf(&report, "\n| %s | %.2f | %.2f |", small[i].name, small[i].seconds, large[i].seconds)
	}
	return report.String()
}

type timing struct {
	name    string
	seconds float64
}

// seller is one replica on Redis and PostgreSQL, and the times of what it has done.
type seller struct {
	*rig.Tollgate
	t        rig.T
	accounts int
	timings  []timing
}

func timeSeller(t rig.T, accounts int) []timing {
	var isReceiverUp atomic.Bool
	var delivered atomic.Int64
	receiver := rig.StartBackend(t, func(w http.ResponseWriter, _ *http.Request) {
		if isReceiverUp.Load() {
			delivered.Add(1)
			return
		}
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	rules := rig.Write(t, "rules.yaml", sellerRules(accounts))
	database := rig.StartPostgres(t).NewDatabase(t)
	s := &seller{t: t, accounts: accounts, Tollgate: rig.StartTollgate(t,
		"--rules", rules, "--redis-url", rig.StartRedis(t).URL(), "--database-url", database,
		"--webhook-url", "http://"+receiver.Addr, "--webhook-secret", "whsec_"+strings.Repeat("abcd", 8))}

	s.timeCommand("check", rules)
	s.timeCommand("explain", "--rules", rules, "GET", "/v1/resource0/7")
	s.timeCommand("accounts import", rig.Write(t, "accounts.csv", rig.NumberedAccounts("pro", accounts)))
	s.timeCallsAndReports()
	s.WaitUntilBooked()
	s.time("A webhook for each account, after an outage of the receiver", func() {
		isReceiverUp.Store(true)
		s.run("webhooks retry --all")
		for seen := int64(0); seen < int64(accounts); seen = delivered.Load() {
			rig.Eventually(t, "more are delivered", func() bool { return delivered.Load() > seen })
		}
	})
	_, err := connect(t, database).Exec(context.Background(), "ANALYZE") // as the server does by itself within a minute
	rig.Must(t, err)
	s.timeCommand("accounts set", "acme", "--tier", "pro")
	s.timeCommand("keys create", "acme")
	s.timeCommand("accounts usage", rig.NumberedAccount(0))
	s.timeCommand("accounts list")
	s.timeCommand("usage --csv --by model")
	s.timeCommand("ledger verify")
	s.timeCommand("accounts export", filepath.Join(t.TempDir(), "backup.jsonl"))
	s.timeCommand("check --live", rules)
	s.timeReload(rules)
	s.Stop()
	s.time("A start", func() {
		s.Start()
		s.WaitUntilReady()
	})
	s.Stop()
	return s.timings
}

func (s *seller) time(name string, work func()) {
	began := time.Now()
	work()
	s.timings = append(s.timings, timing{name, time.Since(began).Seconds()})
}

func (s *seller) run(command string, args ...string) {
	cmd := exec.Command(rig.Binary(s.t), append(strings.Fields(command), args...)...)
	cmd.Env = append(os.Environ(), "TOLLGATE_ADMIN_ADDR="+s.AdminAddr, "TOLLGATE_ADMIN_TOKEN="+s.AdminToken)
	if output, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("tollgate %s: %v\n%s", command, err, output)
	}
}

func (s *seller) timeCommand(command string, args ...string) {
	s.time("`tollgate "+command+"`", func() { s.run(command, args...) })
}

func (s *seller) timeCallsAndReports() {
	const (
		call = `{"domain": "api", "descriptors": [{"entries": [{"key": "api_key", "value": %q}]}, {"entries": [
			{"key": "tollgate_request", "value": "POST"}, {"key": "path", "value": "/v1/chat"}, {"key": "model", "value": "model-%d"}]}]}`
		report = `{"receipt": %q, "usage": {"input": 5000, "output": %d}}`
	)
	answers := make([]string, s.accounts)
	s.time("A priced `POST /json` for each account", func() {
		s.postForEach("/json", answers, func(n int) string { return fmt.Sprintf(call, rig.NumberedKey(n), n/accountsPerModel) })
	})
	s.time("A `POST /report` for each of those", func() {
		s.postForEach("/report", answers, func(n int) string {
			_, rest, _ := strings.Cut(answers[n], `"receipt":`)
			return fmt.Sprintf(report, strings.Split(rest, `"`)[1], outputTokens())
		})
	})
}

// postForEach posts a body for each account over some connections, and keeps the answers.
func (s *seller) postForEach(path string, answers []string, body func(account int) string) {
	const connections = 64
	var next atomic.Int64
	together(s.t, connections, func() (tally, error) {
		client := &http.Client{Transport: &http.Transport{}}
		defer client.CloseIdleConnections()
		for n := int(next.Add(1) - 1); n < s.accounts; n = int(next.Add(1) - 1) {
			var err error
			if answers[n], err = post(client, "http://"+s.HTTPAddr+path, body(n)); err != nil {
				return tally{}, err
			}
		}
		return tally{}, nil
	})
}

// post returns the body of an answer, whose status must be 200.
func post(client *http.Client, url, body string) (string, error) {
	response, err := client.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, answer)
	}
	return string(answer), err
}

func (s *seller) timeReload(rules string) {
	loads := func() int { return strings.Count(s.Log(), "rules loaded") }
	loadsBefore := loads()
	rig.Must(s.t, os.WriteFile(rules, []byte(sellerRules(s.accounts)+"  - {match: GET /health, public: true}\n"), 0o600))
	s.time("A reload", func() {
		s.Signal(syscall.SIGHUP)
		rig.Eventually(s.t, "the rules are loaded", func() bool { return loads() > loadsBefore })
	})
}
