// Package engine decides requests. It knows no transport: it takes a
// [descriptors.Request], and answers with a [Decision].
//
// # The way of one request
//
// Say that the account acme is on a tier with two limits: rate, a bucket with 7
// remaining, and daily, a window that is used up until midnight, an hour away.
// A request arrives with the descriptor api_key=KEY. [Engine.Decide] takes four steps.
//
//  1. Plan. The rules match the descriptor, and look up the key's account and
//     tier in memory. The plan has one match, with two checks, each a charge
//     of cost 1: one against rate and one against daily. It has one bill, acme's. For an unknown key or a denied
//     address, the plan itself would refuse the request.
//  2. Spend. All the charges go to the store in one call, which spends all of
//     them or none. The charge of an account's quota brings the floor that the
//     [Ledger] keeps, and the store splits its cost. Here daily has no room,
//     so rate keeps its 7. The decision gets the Reason [OverLimit], is RefusedBy
//     "daily", and has a Wait of an hour. If Redis is down and the failure mode
//     is deny, the Reason is [Unavailable].
//  3. Wait. A limit may admit a request for a moment in the near future, as a
//     leaky bucket does. Decide then waits until that moment. If the caller
//     leaves first, the charges are given back.
//  4. Tell. The ledger gets a [Use] for each of the plan's bills. Each [Observer] gets an [Event].
//     Metrics, traces, the dashboard's activity and the debug log all come from events.
//
// The transport then writes its reply from the decision.
//
// # Receipts and reports
//
// If a charge holds a lease or a reserve, or may be refunded, the decision has a
// Receipt. Envoy sends it back when the response has ended, in a call of its own. Decide
// settles that report in two calls to the store: one marks it, so that it counts once,
// and one changes the usage. Package receipt has a worked case. A report is no
// request: it makes no [Event], but a [ReportEvent] for each [ReportObserver].
//
// # Decisions and events
//
// A decision belongs to the caller, who may pass it to Decide again so that its
// memory is reused. An event is a copy, which shares no memory with the
// decision or the request, so an observer may keep it.
//
// # Where a change goes
//
// The engine does not know one kind of limit from another. A new kind needs its
// arithmetic in package ratelimit, its rule keys in package descriptors, and a place
// in package receipt if a report can change it: partOf chooses a receipt's charges,
// text.go writes and reads them, and settle.go changes them.
//
// A new reader of decisions is an Observer, added in package server.
package engine
