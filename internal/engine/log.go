package engine

import (
	"cmp"
	"context"
	"hash/maphash"
	"log/slog"
	"sync"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Nothing here logs the value of an entry, since any may be an API key.

// logDecision writes an event to the debug log. domain is the one that the
// request named, which an event lacks if the rules do not have it.
func (e *Engine) logDecision(ctx context.Context, domain string, event *Event) {
	if !e.Log.Enabled(ctx, slog.LevelDebug) {
		return
	}
	rules := make([]string, len(event.Matches))
	for i, match := range event.Matches {
		rules[i] = match.Rule + ":" + string(match.Outcome)
	}
	e.Log.Debug("decided", "domain", clip(domain), "rules", rules, "account", event.Account, "tier", event.Tier,
		"reason", event.Reason, "limit", event.RefusedBy, "degraded", event.Degraded, "cancelled", event.Cancelled, "took", event.Took)
}

// logReport writes a report to the debug log. It leaves out the receipt, with which anyone could settle the request.
func (e *Engine) logReport(ctx context.Context, domain string, event *ReportEvent) {
	if e.Log.Enabled(ctx, slog.LevelDebug) {
		e.Log.Debug("reported", "domain", clip(domain), "result", event.Result, "status", event.Status,
			"settlements", event.Settlements, "degraded", event.Degraded)
	}
}

// warnOfCosts says why a cost could not be read, and why a request has kept its reserve.
func (e *Engine) warnOfCosts(domain string, event *ReportEvent) {
	allows := func(cause string) bool {
		return e.warnings.allow(domain, []descriptors.Entry{{Key: cause}}, event.Time)
	}
	for _, problem := range event.Problems {
		if allows(string(problem.Cause)) {
			e.Log.Warn("a reported cost could not be read", "domain", clip(domain), "cause", problem.Cause, "why", problem.Detail)
		}
	}
	for i := range event.Settlements {
		cause := event.WhyNoCost
		if len(event.Problems) > 0 {
			cause = "kept for " + string(event.Problems[0].Cause) // details vary without end
		}
		if s := &event.Settlements[i]; s.KeptReserve && allows(cause) {
			e.Log.Warn("a request was settled at its reserve", "domain", clip(domain), "scope", e.Rules().Domain(domain).ScopeName(s.Scope),
				"account", s.Account, "model", s.Model, "why", event.WhyNoCost)
		}
	}
}

// warnOfUnmatched warns of descriptors that reached no rule, which is usually a
// mistake in Envoy's config or in the rules. It reads the request, because it
// names the domain and the keys that the rules lack.
func (e *Engine) warnOfUnmatched(d *Decision) {
	request := d.Request
	for i := range d.Descriptors {
		entries := request.Descriptors[i].Entries
		switch d.Matches[i].Outcome {
		case descriptors.UnknownDomain:
			if e.warnings.allow(request.Domain, nil, d.Time) {
				e.Log.Warn("no rules have this domain, so its requests are not limited", "domain", clip(request.Domain))
			}
		case descriptors.Unmatched:
			if e.warnings.allow(request.Domain, entries, d.Time) {
				e.Log.Warn("a descriptor reached no limit; tollgate explain shows why", "domain", request.Domain, "keys", keysOf(entries))
			}
		}
	}
}

// logFault says why a call was refused as misconfigured.
func (e *Engine) logFault(d *Decision) {
	if d.Fault != nil && e.warnings.allow(d.Request.Domain, nil, d.Time) {
		e.Log.Error("requests are refused, because the gateway's config does not fit the rules", "domain", clip(d.Request.Domain), "cause", clip(d.Fault.Error()))
	}
}

func keysOf(entries []descriptors.Entry) []string {
	keys := make([]string, len(entries))
	for i, entry := range entries {
		keys[i] = clip(entry.Key)
	}
	return keys
}

// maxLoggedBytes keeps a client from making a log line long.
const maxLoggedBytes = 200

func clip(text string) string { return text[:min(len(text), maxLoggedBytes)] }

// warningThrottle allows one warning a minute for each domain and list of keys.
// It has a fixed number of slots, so no variety of requests can make it grow or flood the log.
type warningThrottle struct {
	mu    sync.Mutex
	slots [64]givenWarning
}

type givenWarning struct {
	hash       uint64
	quietUntil time.Time
}

var throttleSeed = maphash.MakeSeed()

func (t *warningThrottle) allow(domain string, entries []descriptors.Entry, now time.Time) bool {
	hash := maphash.String(throttleSeed, domain)
	for _, entry := range entries {
		hash = hash*31 + maphash.String(throttleSeed, entry.Key)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	var free *givenWarning
	for i := range t.slots {
		slot := &t.slots[i]
		if !now.Before(slot.quietUntil) {
			free = cmp.Or(free, slot)
		} else if slot.hash == hash {
			return false
		}
	}
	if free == nil {
		return false
	}
	*free = givenWarning{hash, now.Add(time.Minute)}
	return true
}
