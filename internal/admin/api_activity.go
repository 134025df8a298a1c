package admin

import (
	"net/netip"
	"time"

	"github.com/tollgate-rls/tollgate/internal/observe/activity"
	"github.com/tollgate-rls/tollgate/internal/observe/fleet"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// SpanQuery asks for the recent past.
type SpanQuery struct {
	Seconds int `query:"seconds" minimum:"10" maximum:"3600" default:"300" doc:"How far back to look."`
}

// Span returns the seconds as a duration.
func (q SpanQuery) Span() time.Duration { return time.Duration(q.Seconds) * time.Second }

// The operations on recent traffic.
var (
	GetFleet = declare(Spec{
		ID: "getFleet", Route: "GET /fleet", Role: Reader, SkipRefresh: true,
		Summary:     "Read what all replicas allowed and refused lately, and how each is doing",
		Description: "While Redis is away it still answers, with an error field and what the answering replica knows.",
	}, func(r request, p SpanQuery, _ None) (fleet.View, error) {
		view := r.replica.Fleet.View(r.ctx, p.Span())
		addRangeActions(view.Report, r.registry.Live)
		return view, nil
	})

	GetActivity = declare(Spec{
		ID: "getActivity", Route: "GET /activity", Role: Reader, SkipRefresh: true,
		Summary: "Read what the answering replica allowed and refused lately",
	}, func(r request, p SpanQuery, _ None) (activity.Report, error) {
		report := r.replica.Activity.Report(p.Span())
		addRangeActions(report, r.registry.Live)
		return report, nil
	})
)

// addRangeActions notes beside each address of a report what the live ranges now do with it.
func addRangeActions(report activity.Report, live descriptors.Live) {
	for _, addresses := range [][]activity.RefusedAddress{report.Addresses, report.Shadow.Addresses} {
		for i := range addresses {
			refused := &addresses[i]
			domain, _ := live.In(refused.Domain)
			address, err := netip.ParsePrefix(refused.Address)
			if domain != nil && err == nil {
				refused.Action = string(domain.Action(address))
			}
		}
	}
}
