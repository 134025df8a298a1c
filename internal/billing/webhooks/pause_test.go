package webhooks

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// sendOnce has a sender attempt what it may, and record the outcomes. It returns the number of attempts.
func (f *fleet) sendOnce(s *Sender) int {
	f.t.Helper()
	s.throttle = newThrottle() // it goes by the machine's time
	rig.Must(f.t, s.recordAndSend(f.t.Context()))
	attempts := s.inFlight
	s.finish(f.t.Context())
	s.unrecorded = nil
	return attempts
}

func (f *fleet) expectAttempts(when string, s *Sender, want int) {
	f.t.Helper()
	if got := f.sendOnce(s); got != want {
		f.t.Errorf("%s, %d attempts were made, want %d", when, got, want)
	}
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	for _, c := range []struct {
		retryAfter, date string
		want             time.Duration
	}{
		{"120", "", 2 * time.Minute},
		{"Tue, 01 Jan 2030 00:10:00 GMT", "", 10 * time.Minute},
		{"Tuesday, 01-Jan-30 00:10:00 GMT", "", 10 * time.Minute},
		{"Tue Jan  1 00:10:00 2030", "", 10 * time.Minute},
		{"Tue, 01 Jan 2030 05:10:00 GMT", "Tue, 01 Jan 2030 05:00:00 GMT", 10 * time.Minute},
		{"Mon, 31 Dec 2029 00:00:00 GMT", "", 0},
		{"Fri, 31 Dec 9999 23:59:59 GMT", "", longestRetryAfter},
		{"99999999999999999999999", "", longestRetryAfter},
		{"-5", "", 0},
		{"soon", "", 0},
		{"", "", 0},
	} {
		if got := retryAfter(http.Header{"Retry-After": {c.retryAfter}, "Date": {c.date}}, testStart); got != c.want {
			t.Errorf("%+v gives %v", c, got)
		}
	}
}

func TestEveryReplicaWaitsAsLongAsTheReceiverAsks(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		f.receiver.answerWith(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", testStart.Format(http.TimeFormat))
			w.Header().Set("Retry-After", testStart.Add(2*time.Hour).Format(http.TimeFormat))
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		told, other := f.newSender(), f.newSender()
		f.add(QuotaReached, 1)
		f.expectAttempts("at first", told, 1)
		if next := f.list(Failing).Items[0].NextAttemptAt; !next.Equal(testStart.Add(2 * time.Hour)) {
			t.Errorf("the next attempt is shown as due at %v", next)
		}

		f.receiver.answerWith(status(http.StatusOK))
		f.add(CreditSpent, 2)
		f.now.Advance(2*time.Hour - time.Second)
		f.expectAttempts("a second early", told, 0)
		f.expectAttempts("a second early on another replica", other, 0)
		f.now.Advance(time.Second)
		f.expectAttempts("in time", other, 3)
	})
}

func TestAReceiverThatIsGoneGetsNothingMoreAndNothingIsLost(t *testing.T) {
	onEachEngine(t, func(t *testing.T, f *fleet) {
		f.receiver.answerWith(status(http.StatusGone))
		told, other := f.newSender(), f.newSender()
		f.add(QuotaReached, 1)
		f.expectAttempts("at first", told, 1)
		if failed := f.list(Failed).Items; len(failed) != 1 || !strings.Contains(failed[0].LastError, "410 Gone") {
			t.Errorf("the failed are %+v", failed)
		}
		f.add(CreditSpent, 2)
		f.now.Advance(10 * 24 * time.Hour)
		f.expectAttempts("days later", told, 0)
		f.expectAttempts("days later on another replica", other, 0)
		other.lookAtOutbox(t.Context())
		if stats := other.Stats(); !stats.Gone || stats.Waiting != 2 {
			t.Errorf("the other replica shows %+v", stats)
		}

		moved, err := NewReceiver(startReceiver(t).URL, testSecret)
		rig.Must(t, err)
		f.expectAttempts("at another URL", NewSender(f.connect(), moved, other.log), 2)

		f.receiver.answerWith(status(http.StatusOK))
		f.add(CreditSpent, 1)
		_, err = f.RetryAll(t.Context())
		rig.Must(t, err)
		f.expectAttempts("after a retry by hand", other, 2)
		f.waitUntilEmpty()
	})
}

func TestAReceiverThatIsDownForALongWeekendGetsEveryEvent(t *testing.T) {
	onEachEngine(t, func(_ *testing.T, f *fleet) {
		f.receiver.answerWith(status(http.StatusBadGateway))
		sender := f.newSender()
		f.add(PeriodClosed, 2)
		const fridayEveningToTuesdayMorning = 88 * time.Hour
		for ; f.now.Now().Sub(testStart) < fridayEveningToTuesdayMorning; f.now.Advance(4 * time.Hour) {
			f.expectAttempts("while it is down", sender, 2)
		}
		f.receiver.answerWith(status(http.StatusOK))
		f.expectAttempts("once it is back", sender, 2)
		f.waitUntilEmpty()
	})
}
