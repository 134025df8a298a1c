package redisconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// How servers and proxies word each cause.
var (
	unknownCommand  = []string{"unknown command", "unsupported command"}
	wrongSettings   = []string{"invalid password", "Client sent AUTH", "DENIED Redis", "DB index is out of range", "remote error: tls"}
	deniedInScript  = []string{"The user executing the script", "ACL failure in script"}
	missingInScript = []string{"command called from", "command is not allowed from script"}
	brokenScript    = []string{"Error compiling script", "nonexistent global variable"}
	tooOld          = []string{"after non deterministic commands", "wrong number of arguments for 'auth'"}
	noDatabases     = []string{"SELECT is not allowed", "command 'select'", "command `select`"}
	notRedis        = []string{"redis: can't parse", "redis: invalid reply"}
)

var errDatabase = errors.New("a proxy or a cluster has only database 0; drop the number from the URL")

// says reports whether err's message holds any of the texts.
func says(err error, texts ...string) bool {
	return err != nil && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) })
}

// Misconfigured returns an error if the first contact with Redis, which went as
// given, shows that the settings are wrong and that waiting will not help. The
// client is the one that Open returned.
func (s *Settings) Misconfigured(ctx context.Context, client redis.UniversalClient, contact error) error {
	if contact == nil {
		return checkDatabase(ctx, client)
	}
	if err := s.explainReply(contact); err != nil {
		return err
	}
	return s.explainSilence(ctx, client, contact)
}

// explainReply names the cause of a refusal that will not pass. It never quotes
// a reply about an unknown command, since that repeats the command's arguments.
func (s *Settings) explainReply(contact error) error {
	_, redirected := redis.IsMovedError(contact)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](contact)
	switch {
	case says(contact, string(errNoAuth), "command 'auth'", "command `auth`"):
		return errors.New("this server takes no password; drop it")
	case says(contact, deniedInScript...):
		return fmt.Errorf("this user's ACL lacks something that Tollgate's scripts use, and ACL LOG names it: %w", contact)
	case says(contact, missingInScript...):
		return fmt.Errorf("this server lacks a command that Tollgate's scripts use; see if one is renamed: %w", contact)
	case says(contact, brokenScript...):
		return fmt.Errorf("this server cannot run Tollgate's scripts: %w", contact)
	case says(contact, tooOld...):
		return fmt.Errorf("this server is too old; Tollgate needs Redis 6.0 or later: %w", contact)
	case says(contact, noDatabases...) && !redis.IsPermissionError(contact):
		return errDatabase
	case says(contact, notRedis...):
		return errors.New("what answers at this address is no Redis")
	case s.Mode == "sentinel" && errors.Is(contact, redis.Nil):
		return errors.New("the sentinels know no master of this master_name")
	case s.Mode == "sentinel" && says(contact, "command 'sentinel'", "command `sentinel`"):
		return errors.New("this Redis is no sentinel; drop --redis-mode sentinel")
	case s.Mode == "cluster" && says(contact, "cluster support disabled", "command 'cluster'", "command `cluster`"):
		return errors.New("this Redis is no cluster; drop --redis-mode cluster")
	case says(contact, unknownCommand...):
		return errors.New("this server does not run scripts, which Tollgate needs; if it is a sentinel, add --redis-mode sentinel")
	case s.Mode == "single" && redirected:
		return errors.New("this Redis is a cluster; add --redis-mode cluster")
	case redis.IsAuthError(contact), redis.IsPermissionError(contact), distrusted, says(contact, wrongSettings...):
		return fmt.Errorf("cannot use this Redis: %w", contact)
	}
	return nil
}

// checkDatabase refuses a database other than 0 behind Envoy's proxy. That
// accepts SELECT, but its clients share its connections to Redis, so the choice
// does not last. Its reply to INFO gives it away: Envoy 1.36 sends a list with
// one for each node, and 1.40 calls itself a cluster, which would have refused SELECT.
func checkDatabase(ctx context.Context, client redis.UniversalClient) error {
	single, ok := client.(*redis.Client)
	if !ok || single.Options().DB == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	reply := single.Do(ctx, "info", "server")
	text, _ := reply.Text()
	perNode, _ := reply.Slice()
	if len(perNode) > 0 || strings.Contains(text, "_mode:cluster") {
		return errDatabase
	}
	return nil
}
