//go:build upgrade

package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// repeat calls work until it reports false, the returned stop is called, or the test ends.
func repeat(t *testing.T, work func() bool) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil && work() {
			time.Sleep(5 * time.Millisecond)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// answer makes a call, and returns the reason for its refusal or else its tier.
func answer(caller *rig.Caller, descriptor string) string {
	response, err := caller.ShouldRateLimit(context.Background(), rig.Request(domain, descriptor))
	if err != nil || rig.Degraded(response) {
		return fmt.Sprintf("a failed call: %v, %v", response, err)
	}
	fields := response.GetDynamicMetadata().GetFields()
	return cmp.Or(fields["reason"].GetStringValue(), fields["tier"].GetStringValue())
}

// traffic is a load balancer's calls to the replicas that are in service. One wrong answer fails the test.
type traffic struct {
	t     *testing.T
	want  answers
	stops map[*rig.Tollgate]func()
}

func newTraffic(t *testing.T, want answers) *traffic {
	return &traffic{t: t, want: want, stops: map[*rig.Tollgate]func(){}}
}

// add puts replicas in service, and waits until each has given every answer.
func (l *traffic) add(replicas ...*rig.Tollgate) {
	l.t.Helper()
	for _, g := range replicas {
		caller := rig.Dial(l.t, g.GRPCAddr)
		var rounds atomic.Int64
		l.stops[g] = repeat(l.t, func() bool {
			defer rounds.Add(1)
			for descriptor, want := range l.want {
				if got := answer(caller, descriptor); got != want {
					l.t.Errorf("%s got %q, want %q, from:\n%s", descriptor, got, want, g.Log())
					return false
				}
			}
			return true
		})
		rig.Eventually(l.t, "the replica has answered", func() bool { return rounds.Load() > 0 })
	}
}

// retire takes replicas out of service, and stops them.
func (l *traffic) retire(replicas ...*rig.Tollgate) {
	for _, g := range replicas {
		l.stops[g]()
		g.Stop()
	}
}

// signups adds one account after another through an old replica.
type signups struct {
	t    *testing.T
	stop func()

	mu        sync.Mutex
	confirmed []string
	// refusals counts those since the last confirmation.
	refusals int
}

func startSignups(t *testing.T, old *rig.Tollgate) *signups {
	s := &signups{t: t}
	number := 0
	s.stop = repeat(t, func() bool {
		number++
		account := fmt.Sprint("signup-", number)
		response, err := old.TryAdmin("PUT", "/domains/api/accounts/"+account, `{"tier": "pro"}`)
		if err != nil {
			t.Errorf("the old replica did not answer: %v", err)
			return false
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if response.Status == 200 {
			s.confirmed, s.refusals = append(s.confirmed, account), 0
		} else {
			s.refusals++
		}
		return true
	})
	s.awaitConfirmation()
	return s
}

func (s *signups) counts() (confirmed, refusals int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.confirmed), s.refusals
}

func (s *signups) awaitConfirmation() {
	s.t.Helper()
	before, _ := s.counts()
	rig.Eventually(s.t, "the old replica takes changes", func() bool {
		confirmed, _ := s.counts()
		return confirmed > before+1
	})
}

func (s *signups) awaitRefusal() {
	s.t.Helper()
	_, before := s.counts()
	rig.Eventually(s.t, "the old replica refuses changes", func() bool {
		_, refusals := s.counts()
		return refusals > before+1
	})
}

// expectTakenOver stops the signups, and waits until a new replica has all that were confirmed.
func (s *signups) expectTakenOver(g *rig.Tollgate) {
	s.t.Helper()
	s.stop()
	for _, account := range s.confirmed {
		rig.Eventually(s.t, account+" is taken over", func() bool { return g.Admin("GET", "/domains/api/accounts/"+account, "").Status == 200 })
	}
}
