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

// These are parts of the error replies by which servers and proxies tell of each cause.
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

// mentions reports whether err's message holds any of the texts.
func mentions(err error, texts ...string) bool {
	return err != nil && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) })
}

// Misconfigured returns an error if the settings are wrong, so that waiting for
// Redis will not help. client is the one that Open returned, and contactErr is
// the result of its first call: nil if that succeeded.
func (s *Settings) Misconfigured(ctx context.Context, client redis.UniversalClient, contactErr error) error {
	if contactErr == nil {
		return checkDatabase(ctx, client)
	}
	if err := s.explainReply(contactErr); err != nil {
		return err
	}
	return s.explainNoReply(ctx, client, contactErr)
}

// explainReply names the cause of an error reply that waiting will not mend, and
// returns nil for any other. It never quotes a reply about an unknown command,
// since that repeats the command's arguments.
func (s *Settings) explainReply(contactErr error) error {
	_, redirected := redis.IsMovedError(contactErr)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](contactErr)
	switch {
	case mentions(contactErr, string(errNoAuth), "command 'auth'", "command `auth`"):
		return errors.New("this server takes no password; drop it")
	case mentions(contactErr, deniedInScript...):
		return fmt.Errorf("this user's ACL lacks something that Tollgate's scripts use, and ACL LOG names it: %w", contactErr)
	case mentions(contactErr, missingInScript...):
		return fmt.Errorf("this server lacks a command that Tollgate's scripts use; see if one is renamed: %w", contactErr)
	case mentions(contactErr, brokenScript...):
		return fmt.Errorf("this server cannot run Tollgate's scripts: %w", contactErr)
	case mentions(contactErr, tooOld...):
		return fmt.Errorf("this server is too old; Tollgate needs Redis 6.0 or later: %w", contactErr)
	case mentions(contactErr, noDatabases...) && !redis.IsPermissionError(contactErr):
		return errDatabase
	case mentions(contactErr, notRedis...):
		return errors.New("what answers at this address is no Redis")
	case s.Mode == modeSentinel && errors.Is(contactErr, redis.Nil):
		return errors.New("the sentinels know no master of this master_name")
	case s.Mode == modeSentinel && mentions(contactErr, "command 'sentinel'", "command `sentinel`"):
		return errors.New("this Redis is no sentinel; drop --redis-mode sentinel")
	case s.Mode == modeCluster && mentions(contactErr, "cluster support disabled", "command 'cluster'", "command `cluster`"):
		return errors.New("this Redis is no cluster; drop --redis-mode cluster")
	case mentions(contactErr, unknownCommand...):
		return errors.New("this server does not run scripts, which Tollgate needs; if it is a sentinel, add --redis-mode sentinel")
	case s.Mode == modeSingle && redirected:
		return errors.New("this Redis is a cluster; add --redis-mode cluster")
	case redis.IsAuthError(contactErr), redis.IsPermissionError(contactErr), untrusted, mentions(contactErr, wrongSettings...):
		return fmt.Errorf("cannot use this Redis: %w", contactErr)
	}
	return nil
}

// checkDatabase refuses a database other than 0 behind Envoy's Redis proxy. The
// proxy accepts SELECT, but the choice does not last, because its clients share
// its connections to Redis.
//
// The proxy is known by its reply to INFO. Envoy 1.36 sends a list with an item
// for each node. Envoy 1.40 calls itself a cluster, though a real cluster would
// have refused SELECT.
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
