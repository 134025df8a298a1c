package admin

import (
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/progress"
)

// An import or a restore may work for minutes after its upload. It tells how far it is in
// interim replies, which come on the same connection and so from the same replica.

const (
	// progressHeader asks for interim replies in a request, since not every client can read them. In those it has the report.
	progressHeader = "Tollgate-Progress"
	// progressInterval is the least time between two reports of one stage.
	progressInterval = 250 * time.Millisecond

	progressDoc = "With the header `" + progressHeader + ": on`, interim replies of status 102 have that header as `DONE/TOTAL STAGE`."
)

// withProgressTo returns a request whose reports go to the caller, if that has asked for them.
func withProgressTo(w http.ResponseWriter, r *http.Request) *http.Request {
	if r.Header.Get(progressHeader) == "" || !r.ProtoAtLeast(1, 1) {
		return r
	}
	var stage string
	var sentAt time.Time
	return r.WithContext(progress.WithListener(r.Context(), func(report progress.Report) {
		if report.Stage == stage && time.Since(sentAt) < progressInterval {
			return
		}
		stage, sentAt = report.Stage, time.Now()
		// A caller that does not read must not hold a transaction up.
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(sentAt.Add(stallTime))
		w.Header().Set(progressHeader, fmt.Sprintf("%d/%d %s", report.Done, report.Total, report.Stage))
		w.WriteHeader(http.StatusProcessing)
		w.Header().Del(progressHeader)
		_ = control.SetWriteDeadline(time.Time{})
	}))
}

// askForProgress returns a request whose interim replies go to its context's listener, if it has one.
func askForProgress(r *http.Request) *http.Request {
	listen := progress.Listener(r.Context())
	if listen == nil {
		return r
	}
	r.Header.Set(progressHeader, "on")
	trace := &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
		steps, stage, _ := strings.Cut(header.Get(progressHeader), " ")
		report := progress.Report{Stage: stage}
		if _, err := fmt.Sscanf(steps, "%d/%d", &report.Done, &report.Total); err == nil {
			listen(report)
		}
		return nil
	}}
	return r.WithContext(httptrace.WithClientTrace(r.Context(), trace))
}
