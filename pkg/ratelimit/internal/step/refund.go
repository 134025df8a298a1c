package step

import "github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"

// This file works out which parts of a quota's cost come back. lua/quota.lua repeats it.

// refundRequest returns the parts that come back of a request's cost.
func (q *quotaCount) refundRequest(cost int64, admitted *model.Admission, terms *model.Terms) model.Entry {
	entry := model.Entry{Span: admitted.Span, Epoch: admitted.Epoch}
	hasEnded := admitted.EndsBefore(q.Span)
	isForgotten := hasEnded && admitted.Start != q.previous.start
	isLost := !hasEnded && q.everPaid() < admitted.EverPaid
	switch {
	case isForgotten || isLost:
		entry.Returned = ownParts(cost, admitted.Added, admitted.Added)
	case hasEnded:
		entry.Returned = ownParts(cost, admitted.Added, q.previous.used)
	case admitted.Epoch != q.Epoch:
		entry.Returned = ownParts(cost, admitted.Added, q.Net())
	default:
		entry.Returned = q.asIfNeverMade(cost, admitted, terms)
	}
	return entry
}

// ownParts returns a request's own parts, each no more than its window has. An earlier refund
// may have taken some, so what is missing of one step comes from the step below.
func ownParts(cost int64, own, has model.Parts) (back model.Parts) {
	back.Overage = min(cost, own.Overage, has.Overage)
	back.Credit = min(cost-back.Overage, own.Credit+own.Overage-back.Overage, has.Credit)
	back.Included = cost - back.Total()
	return back
}

// asIfNeverMade returns the parts that leave the window as if a request had not been made.
//
// First comes what each step has gained since the admission, so nothing that was spent
// before it comes back. If other refunds have left too little of that, the rest comes
// from the steps that the request had reached.
func (q *quotaCount) asIfNeverMade(cost int64, admitted *model.Admission, terms *model.Terms) model.Parts {
	back := terms.RefundAbove(admitted.Before, cost, &q.Counts)
	left := q.Net().Minus(back)
	if admitted.Added.Overage > 0 {
		back.Overage += min(cost-back.Total(), left.Overage)
	}
	if admitted.Added.Overage > 0 || admitted.Added.Credit > 0 {
		back.Credit += min(cost-back.Total(), left.Credit)
	}
	back.Included += cost - back.Total()
	return back
}
