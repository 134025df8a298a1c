package redisconn_test

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/redisconn"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// firstContact does what a replica does at its start, and returns what stops it.
func firstContact(t *testing.T, mode, url string) error {
	s := &redisconn.Settings{URL: url, Mode: cmp.Or(mode, "single")}
	// Short, because a Redis without TLS leaves a TLS handshake waiting for all of it.
	const timeout = 3 * time.Second
	client, err := s.Open(timeout, nil, slog.New(slog.DiscardHandler))
	rig.Must(t, err)
	defer func() { _ = client.Close() }()
	store := redisstore.New(client, redisstore.Options{Timeout: timeout})
	defer store.Close()
	contact := redisstore.NewHeartbeat(store).Beat(t.Context())
	if contact == nil {
		contact = store.Check(t.Context())
	}
	t.Logf("the first contact gave %v", contact)
	return s.Misconfigured(t.Context(), client, contact)
}

func TestWhatWaitingCannotCureIsNamed(t *testing.T) {
	t.Parallel()
	plain, ca, secure := rig.StartRedis(t), rig.NewAuthority(t), rig.FreeAddr(t)
	rig.StartRedis(t, tlsArgs(secure, ca, ca.Issue())...)
	without := func(command string) string {
		plain.Do("ACL", "SETUSER", "no-"+command, "on", ">hunter2", "~*", "+@all", "-"+command)
		return "redis://no-" + command + ":hunter2@" + plain.Addr
	}
	plain.Do("ACL", "SETUSER", "no-keys", "on", ">hunter2", "~other:*", "+@all")
	renamed := func(command string) string { return rig.StartRedis(t, "--rename-command", command, "").Addr }
	none, password := rig.ShardingOptions{}, rig.ShardingOptions{Password: "right"}
	twemproxy, guardedTwemproxy := rig.StartTwemproxy(t, none), rig.StartTwemproxy(t, password)
	envoy, guardedEnvoy := rig.StartEnvoyRedisProxy(t, none), rig.StartEnvoyRedisProxy(t, password)
	web := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(web.Close)

	type wrong struct{ mode, url, want string }
	cases := map[string]wrong{
		"no scripts":                   {url: "redis://" + renamed("EVALSHA"), want: "does not run scripts"},
		"no AUTH":                      {url: "redis://:hunter2@" + renamed("AUTH"), want: "takes no password"},
		"a renamed command":            {url: "redis://" + renamed("SET"), want: "lacks a command"},
		"an ACL without scripts":       {url: without("evalsha"), want: "NOPERM"},
		"an ACL without TIME":          {url: without("time"), want: "ACL lacks"},
		"an ACL without MGET":          {url: without("mget"), want: "ACL lacks"},
		"an ACL without SET":           {url: without("set"), want: "ACL lacks"},
		"an ACL without SELECT":        {url: without("select") + "/1", want: "NOPERM"},
		"an ACL without the keys":      {url: "redis://no-keys:hunter2@" + plain.Addr, want: "NOPERM"},
		"a database on a cluster":      {url: rig.StartOneNodeCluster(t).URL() + "/1", want: "only database 0"},
		"a database behind twemproxy":  {url: twemproxy.URL() + "/1", want: "only database 0"},
		"a database behind Envoy":      {url: rig.StartEnvoyRedisProxy(t, none).URL() + "/1", want: "only database 0"},
		"a user for twemproxy":         {url: "redis://ann:hunter2@" + guardedTwemproxy.Addr, want: "no user name"},
		"twemproxy's password wrong":   {url: "redis://:hunter2@" + guardedTwemproxy.Addr, want: "invalid password"},
		"twemproxy's password missing": {url: guardedTwemproxy.URL(), want: "NOAUTH"},
		"twemproxy has no password":    {url: "redis://:hunter2@" + twemproxy.Addr, want: "no password is set"},
		"Envoy's password wrong":       {url: "redis://:hunter2@" + guardedEnvoy.Addr, want: "invalid password"},
		"twemproxy as a cluster":       {mode: "cluster", url: twemproxy.URL(), want: "drop --redis-mode cluster"},
		"twemproxy as a sentinel":      {mode: "sentinel", url: twemproxy.URL() + "?master_name=main", want: "drop --redis-mode sentinel"},
		"Envoy as a cluster":           {mode: "cluster", url: envoy.URL(), want: "drop --redis-mode cluster"},
		"TLS only at Redis":            {url: "redis://:hunter2@" + secure, want: "start the URL with rediss://"},
		"TLS only at Tollgate":         {url: "rediss://:hunter2@" + plain.Addr, want: "start the URL with redis://"},
		"a web server":                 {url: "redis://:hunter2@" + web.Listener.Addr().String(), want: "is no Redis"},
	}
	for i, shard := range rig.StartCluster(t).Masters {
		cases["shard "+"ABC"[i:i+1]+" as a single server"] = wrong{url: shard.URL(), want: "add --redis-mode cluster"}
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			err := firstContact(t, c.mode, c.url)
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

// The rig has no server this old, so the test gives their replies.
func TestAServerThatIsTooOldIsNamed(t *testing.T) {
	t.Parallel()
	for _, reply := range []string{
		"ERR Error running script: @user_script: 4: Write commands not allowed after non deterministic commands",
		"ERR wrong number of arguments for 'auth' command",
	} {
		err := (&redisconn.Settings{Mode: "single"}).Misconfigured(t.Context(), nil, errors.New(reply))
		if err == nil || !strings.Contains(err.Error(), "Redis 6.0 or later") {
			t.Errorf("%s gives %v", reply, err)
		}
	}
}

func TestWhatWorksOrMayPassDoesNotStopTheStart(t *testing.T) {
	t.Parallel()
	withoutNodes := func(proxy *rig.ShardingProxy) string {
		for _, node := range proxy.Nodes {
			node.Kill()
		}
		return proxy.URL()
	}
	for name, url := range map[string]string{
		"a second database":        rig.StartRedis(t).URL() + "/1",
		"a one-node cluster":       rig.StartOneNodeCluster(t).URL(),
		"nothing listens":          "redis://" + rig.FreeAddr(t),
		"nothing listens, for TLS": "rediss://" + rig.FreeAddr(t),
		"a relay without a Redis":  "redis://" + rig.StartProxy(t, rig.FreeAddr(t)).Addr + "/1",
		"a full Redis":             rig.StartRedis(t, "--maxmemory", "1").URL(),
		"a replica":                rig.StartRedis(t, "--replicaof", "127.0.0.1", rig.Port(rig.FreeAddr(t))).URL(),
		"twemproxy without nodes":  withoutNodes(rig.StartTwemproxy(t, rig.ShardingOptions{})),
		"Envoy without nodes":      withoutNodes(rig.StartEnvoyRedisProxy(t, rig.ShardingOptions{})),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if err := firstContact(t, "", url); err != nil {
				t.Error(err)
			}
		})
	}
}
