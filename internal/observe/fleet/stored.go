package fleet

import (
	"strconv"
	"time"

	"github.com/tollgate-rls/tollgate/internal/observe/activity"
)

const (
	// lifetime is how long Redis keeps what a replica wrote: as long as a view may need it, and a little more.
	lifetime = activity.Memory + 2*activity.Margin
	// sharedListLength is how many counts of each list of a period are shared. It
	// bounds what a flood from many addresses can put into Redis.
	sharedListLength = 32
	// roundTripTime is how long one round trip to Redis may take.
	roundTripTime = time.Second
)

// state is what a replica writes every second. Its field names are a stored format.
type state struct {
	Health Health `json:"health"`
	// Stopped is set in the last state of a replica that was shut down.
	Stopped bool `json:"stopped,omitempty"`
	// WrittenAt is Redis's time, in Unix microseconds.
	WrittenAt int64 `json:"written_at"`
	// ClockAhead is how many whole seconds the replica's clock is ahead of Redis's.
	// Every time but WrittenAt is by the replica's.
	ClockAhead int64 `json:"clock_ahead,omitempty"`
	// Ends has the end of each closed period. They are numbered from First.
	Ends  []int64         `json:"ends,omitempty"`
	First int             `json:"first"`
	Open  activity.Period `json:"open"`
}

// keys is the key of the list of ids. The other keys begin with it.
type keys string

func (k keys) ids() string { return string(k) }

// state has a hash tag, so that one node has all of a replica's keys and takes its writes in order.
func (k keys) state(id string) string { return string(k) + ":{" + id + "}" }

func (k keys) period(id string, number int) string { return k.state(id) + ":" + strconv.Itoa(number) }
