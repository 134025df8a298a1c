package redisstore

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Reasons for which a call goes without Redis's answer.
var (
	ErrUnavailable = errors.New("redis is unavailable")
	ErrOverloaded  = errors.New("too many calls are waiting for redis")
	ErrTimeout     = errors.New("redis did not answer in time")
)

var (
	errAbandoned = errors.New("the call was given up before it was sent")
	errMustSplit = errors.New("a script may not span hash tags here")
	errFarClock  = errors.New("redis's clock is more than a month from this replica's")
	errBadReply  = errors.New("the script's reply has the wrong shape")
)

// notRunReplies are the errors with which Redis turns a script away, or stops it at
// its first write. Before Redis 7, one from within a script is inside a longer text.
var notRunReplies = []string{
	"OOM ", "READONLY ", "LOADING ", "BUSY ", "MISCONF ", "MASTERDOWN ", "NOREPLICAS ", "CLUSTERDOWN ", "CROSSSLOT ",
	"WRONGCLOCK ", "NOSCRIPT ", "NOAUTH ", "WRONGPASS ", "NOPERM ", "max number of clients", "no upstream host",
}

// neverRan reports whether an error is sure to have left usage as it was. After
// any other, such as a lost connection, the script may have run.
func neverRan(err error) bool {
	unsent := []error{
		ErrUnavailable, ErrOverloaded, errAbandoned, errMustSplit, errFarClock,
		redis.ErrNoScript, redis.ErrPoolTimeout, redis.ErrClusterTopologyUnhealthy,
	}
	isUnsent := slices.ContainsFunc(unsent, func(known error) bool { return errors.Is(err, known) })
	if isUnsent || isSlotMoving(err) {
		return true
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Op == "dial"
	}
	if _, ok := errors.AsType[dialError](err); ok {
		return true
	}
	return isReply(err) && slices.ContainsFunc(notRunReplies, func(text string) bool { return strings.Contains(err.Error(), text) })
}

// dialError marks a failure to connect, whichever of the network, TLS or a sentinel it came from.
type dialError struct{ error }

func (d dialError) Unwrap() error { return d.error }

// isReply reports whether the server sent the error.
func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// farClock returns Redis's time, if the script did nothing because that lay outside the windows that it was sent.
func farClock(err error) (now ratelimit.Time, isFar bool) {
	if err == nil {
		return 0, false
	}
	_, scanErr := fmt.Sscanf(err.Error(), "CLOCK %d", &now)
	return now, scanErr == nil
}

func isUnknownScript(err error) bool {
	return errors.Is(err, redis.ErrNoScript) || redis.HasErrorPrefix(err, "NOSCRIPT")
}

// isWrongNode reports whether a command was not run because it went to the wrong node of a cluster.
func isWrongNode(err error) bool {
	return isSlotMoving(err) || redis.IsReadOnlyError(err) || errors.Is(err, redis.ErrClosed)
}

// isSlotMoving reports whether a healthy Redis turned a command away because its
// slot is being moved to another node.
func isSlotMoving(err error) bool {
	_, moved := redis.IsMovedError(err)
	_, asked := redis.IsAskError(err)
	return moved || asked || redis.IsTryAgainError(err)
}
