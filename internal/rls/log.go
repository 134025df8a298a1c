package rls

import (
	"context"
	"hash/maphash"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// log writes what an operator needs of a decision, and none of the request's values.
func (s *Service) log(ctx context.Context, request *descriptors.Request, d *Decision) {
	for i := range d.Descriptors {
		switch entries := request.Descriptors[i].Entries; d.Matches[i].Outcome {
		case descriptors.UnknownDomain:
			if s.misses.due(request.Domain, nil) {
				s.Log.Warn("no rules have this domain, so its requests are not limited", "domain", clip(request.Domain))
			}
		case descriptors.Unmatched:
			if s.misses.due(request.Domain, entries) {
				s.Log.Warn("a descriptor reached no limit; tollgate explain shows why", "domain", request.Domain, "keys", keysOf(entries))
			}
		}
	}
	if !s.Log.Enabled(ctx, slog.LevelDebug) {
		return
	}
	rules := make([]string, len(d.Matches))
	for i := range d.Matches {
		rules[i] = d.Matches[i].Label() + ":" + string(d.Matches[i].Outcome)
	}
	account, tier := d.Customer()
	s.Log.Debug("decided", "domain", clip(request.Domain), "rules", rules, "account", account, "tier", tier,
		"reason", d.Reason, "limit", d.Culprit(), "degraded", d.Degraded, "cancelled", d.Cancelled, "took", d.Took)
}

func keysOf(entries []descriptors.Entry) []string {
	keys := make([]string, len(entries))
	for i, entry := range entries {
		keys[i] = clip(entry.Key)
	}
	return keys
}

func clip(text string) string { return text[:min(len(text), 200)] }

// missLog lets each shape of request be logged once a minute. Shapes share a
// fixed number of slots, so no variety of requests makes it grow or flood.
type missLog struct {
	quietUntil [64]atomic.Int64
}

var missSeed = maphash.MakeSeed()

func (l *missLog) due(domain string, entries []descriptors.Entry) bool {
	shape := maphash.String(missSeed, domain)
	for _, entry := range entries {
		shape = shape*31 + maphash.String(missSeed, entry.Key)
	}
	slot, now := &l.quietUntil[shape%uint64(len(l.quietUntil))], time.Now().Unix()
	until := slot.Load()
	return now >= until && slot.CompareAndSwap(until, now+60)
}
