package redisconn

import (
	"context"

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

// refusal is an error that go-redis takes for a server's reply.
type refusal string

func (r refusal) Error() string { return string(r) }

// RedisError implements [redis.Error].
func (refusal) RedisError() {}

const (
	errNoHello refusal = "ERR HELLO is not sent"
	errNoAuth  refusal = "ERR this server has no AUTH command"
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
			return authOutcome(next(ctx, cmd))
		}
		return next(ctx, cmd)
	}
}

// authOutcome returns what the reply to an AUTH means for its connection.
func authOutcome(err error) error {
	switch {
	case says(err, "without any password configured"):
		// HELLO accepts this too. It lets clients get a password before Redis demands it.
		return nil
	case says(err, unknownCommand...):
		// The reply quotes the password.
		return errNoAuth
	}
	return err
}
