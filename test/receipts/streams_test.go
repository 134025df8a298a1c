package receipts

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const (
	streamCost = 50000
	// textEvent has a text that looks like a cost.
	textEvent = `data: {"text": "{\"total_tokens\": 1}", "usage": null}` + "\n\n"
	// The backend sends the usage event in two pieces, with the cut inside the cost.
	usageEventStart, usageEventEnd = `data: {"usage": {"total_tokens": 500`, "00}}\n\n"
	lastEvent                      = "data: [DONE]\n\n"
)

// sendEvents sends a text event each second, for as many seconds as the query says, and then the usage.
func sendEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("content-type", "text/event-stream; charset=utf-8")
	body, closeBody := compressIfAsked(w, r)
	defer closeBody()
	send := func(text string, pause time.Duration) {
		_, _ = io.WriteString(body, text)
		flush(w)
		select {
		case <-time.After(pause):
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
	seconds, _ := strconv.Atoi(r.FormValue("seconds"))
	for range seconds {
		send(textEvent, time.Second)
	}
	send(usageEventStart, 100*time.Millisecond)
	send(usageEventEnd, 0)
	send(textEvent+lastEvent, 0)
}

// Envoy's default timeout would cut this stream after 15 seconds.
func TestEnvoyChargesALongStreamWithTheLuaFilter(t *testing.T) {
	t.Parallel()
	expectStreamsCharged(t, recipe(t, streamRecipe)[1], 20)
}

// Envoy 1.36 lacks this filter, so this test's name keeps it out of make test-versions.
func TestAStreamIsChargedWithTheSSEFilter(t *testing.T) {
	t.Parallel()
	expectStreamsCharged(t, recipe(t, streamRecipe)[0], 1)
}

func expectStreamsCharged(t *testing.T, filters string, seconds int) {
	f := startRecipe(t, headerRecipe, sendEvents, filters)
	want := strings.Repeat(textEvent, seconds) + usageEventStart + usageEventEnd + textEvent + lastEvent
	if got := f.expectStatus(fmt.Sprint("/?seconds=", seconds), 200).Body; got != want {
		t.Errorf("the client got\n%s", got)
	}
	f.waitForReports(1)
	f.expectUsed("monthly", streamCost)

	// This stream would outlast the test, so its first event shows that Envoy holds nothing back.
	response, err := f.open(t.Context(), "/?seconds=3600")
	rig.Must(t, err)
	_, err = bufio.NewReader(response.Body).ReadString('\n')
	rig.Must(t, err)
	rig.Must(t, response.Body.Close())
	f.waitForReports(2)
	f.expectUsed("monthly", streamCost+reserve)
	if kept := f.metric("tollgate_reserves_kept_total"); kept != 1 {
		t.Errorf("%d requests kept their reserve, want the one that the client left", kept)
	}
}
