package redisconn_test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/platform/redisconn"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestSigningInWithoutHello(t *testing.T) {
	t.Parallel()
	guarded, unguarded := rig.StartRedis(t), rig.StartRedis(t)
	guarded.Do("ACL", "SETUSER", "ann", "on", ">hers", "~*", "+@all")
	guarded.Do("CONFIG", "SET", "requirepass", "secret")
	withPassword := rig.ShardingOptions{Password: "secret"}
	for name, url := range map[string]string{
		"a password":                   "redis://:secret@" + guarded.Addr + "/2",
		"an ACL user":                  "redis://ann:hers@" + guarded.Addr,
		"a password not yet asked for": "redis://:secret@" + unguarded.Addr,
		"twemproxy":                    "redis://:secret@" + rig.StartTwemproxy(t, withPassword).Addr + "/0?protocol=3",
		"Envoy":                        "redis://:secret@" + rig.StartEnvoyRedisProxy(t, withPassword).Addr,
	} {
		if err := runScript(t, open(t, &redisconn.Settings{URL: url})); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAReplyThatQuotesThePasswordIsNotPassedOn(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t, "--rename-command", "AUTH", "")
	err := runScript(t, open(t, &redisconn.Settings{URL: "redis://:hunter2@" + server.Addr}))
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

// startQuotingServer starts a server that refuses every command, in words that
// no Redis uses, and quotes up to 20 bytes of the last argument.
func startQuotingServer(t *testing.T) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			request := make([]byte, 1024)
			length, _ := conn.Read(request)
			if words := strings.Fields(string(request[:length])); len(words) > 0 {
				_, _ = fmt.Fprintf(conn, "-ERR no use for %.20s\r\n", words[len(words)-1])
			}
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestThePasswordStaysOutOfAReplyInAnyWords(t *testing.T) {
	t.Parallel()
	addr := startQuotingServer(t)
	for _, credentials := range []string{":hunter2", "ann:hunter2", ":" + strings.Repeat("hunter2", 10)} {
		err := runScript(t, open(t, &redisconn.Settings{URL: "redis://" + credentials + "@" + addr}))
		if !redis.IsAuthError(err) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", credentials, err)
		}
	}
}

// setPassword changes the password of the user ann, and closes her connections.
func setPassword(server *rig.Redis, password string) {
	server.Do("ACL", "SETUSER", "ann", "on", "resetpass", ">"+password, "~*", "+@all")
	server.Do("CLIENT", "KILL", "USER", "ann")
}

// closeDefaultUser makes new connections sign in. The rig's own stays signed in.
func closeDefaultUser(server *rig.Redis) {
	server.Do("ACL", "SETUSER", "default", "resetpass", ">other")
}

func TestNewConnectionsUseThePasswordThatIsInTheFile(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(t *testing.T, file string) (*rig.Redis, redisconn.Settings){
		"single": func(t *testing.T, file string) (*rig.Redis, redisconn.Settings) {
			server := rig.StartRedis(t)
			closeDefaultUser(server)
			return server, redisconn.Settings{URL: "redis://ann:unused@" + server.Addr, PasswordFile: file}
		},
		"cluster": func(t *testing.T, file string) (*rig.Redis, redisconn.Settings) {
			server := rig.StartOneNodeCluster(t, "--cluster-announce-ip", "127.0.0.1")
			closeDefaultUser(server)
			return server, redisconn.Settings{URL: "redis://ann@" + server.Addr, Mode: "cluster", PasswordFile: file}
		},
		"a sentinel's master": func(t *testing.T, file string) (*rig.Redis, redisconn.Settings) {
			server := rig.StartRedis(t)
			closeDefaultUser(server)
			url := rig.Watch(t, server.Addr, "sentinel auth-pass main other\n").URL() + "?master_name=main&username=ann"
			return server, redisconn.Settings{URL: url, Mode: "sentinel", PasswordFile: file}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := rig.Write(t, "password", "first\n")
			server, settings := start(t, file)
			setPassword(server, "first")
			client := open(t, &settings)
			rig.Must(t, runScript(t, client))

			setPassword(server, "second")
			if runScript(t, client) == nil {
				t.Fatal("the old password still works")
			}
			rig.Must(t, os.WriteFile(file, []byte("second\n"), 0o600))
			rig.Must(t, runScript(t, client))

			// A file is empty for a moment while it is rewritten.
			rig.Must(t, os.WriteFile(file, nil, 0o600))
			setPassword(server, "second")
			rig.Must(t, runScript(t, client))
		})
	}
}

func TestNewConnectionsToSentinelsUseThePasswordThatIsInTheFile(t *testing.T) {
	t.Parallel()
	master := rig.StartRedis(t)
	master.Do("CONFIG", "SET", "requirepass", "the master's")
	sentinel := rig.Watch(t, master.Addr, "requirepass second\n")
	file := rig.Write(t, "password", "first")
	client := open(t, &redisconn.Settings{
		URL: sentinel.URL() + "?master_name=main", Mode: "sentinel",
		PasswordFile: rig.Write(t, "password", "the master's"), SentinelPasswordFile: file,
	})
	if runScript(t, client) == nil {
		t.Fatal("a wrong password works")
	}
	rig.Must(t, os.WriteFile(file, []byte("second"), 0o600))
	rig.Eventually(t, "the new password is used", func() bool { return runScript(t, client) == nil })
}
