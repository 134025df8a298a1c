package redisconn

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// NewClient returns a client for one address, which may be a proxy's. It speaks
// RESP2 and opens a connection with no command but AUTH and SELECT, and those
// only if options ask for them, because twemproxy hangs up on any that it lacks.
func NewClient(options *redis.Options) *redis.Client {
	options.Protocol = 2
	options.DisableIdentity = true
	options.MaintNotificationsConfig = noNotifications()
	client := redis.NewClient(options)
	client.AddHook(withoutHello{})
	return client
}

// localReply is an error of our own that go-redis takes for a server's reply.
type localReply string

func (r localReply) Error() string { return string(r) }

// RedisError implements [redis.Error].
func (localReply) RedisError() {}

const (
	errNoHello localReply = "ERR HELLO is not sent"
	errNoAuth  localReply = "ERR this server has no AUTH command"
	// errQuotedPassword replaces a reply to AUTH that has the password in it.
	errQuotedPassword localReply = "WRONGPASS the server refused the password"
)

// withoutHello is a hook that refuses HELLO before it is sent. go-redis has no
// option for that, but goes on with AUTH when a server refuses.
type withoutHello struct{}

func (withoutHello) DialHook(next redis.DialHook) redis.DialHook { return next }

func (withoutHello) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (withoutHello) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		switch cmd.Name() {
		case "hello":
			return errNoHello
		case "auth":
			args := cmd.Args()
			password, _ := args[len(args)-1].(string)
			return authOutcome(next(ctx, cmd), password)
		}
		return next(ctx, cmd)
	}
}

// authOutcome returns what the result of an AUTH means for its connection. The
// error never holds the password, however the server words its reply.
func authOutcome(err error, password string) error {
	_, isReply := errors.AsType[redis.Error](err)
	// A server may cut short what it quotes.
	startOfPassword := password[:min(len(password), 16)]
	switch {
	case mentions(err, "without any password configured"):
		// HELLO accepts this too. It lets clients get a password before Redis demands it.
		return nil
	case mentions(err, unknownCommand...):
		return errNoAuth
	case isReply && mentions(err, startOfPassword):
		return errQuotedPassword
	}
	return err
}
