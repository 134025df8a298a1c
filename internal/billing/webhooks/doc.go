// Package webhooks keeps events in an outbox in the database, and delivers them as webhooks.
//
// [Outbox.Add] writes an event in the transaction that made it, so neither exists
// without the other. Each replica runs a [Sender], which repeats three steps:
//
//  1. In a short transaction it claims some deliveries that are due.
//  2. With no transaction open, it posts each to the [Receiver].
//  3. In its next transaction it deletes those that arrived, and gives the others a later time.
//
// For example, a replica claims a delivery at 12:00:00 and gets status 503. The
// delivery is due again at 12:00:02, then at about 12:00:04, 12:00:08 and so on,
// for whichever replica claims it first. Had the replica been killed instead, its
// claim would have lapsed at 12:00:30, and another would have sent the same id.
//
// Two things slow down after a failure: that delivery's own retries, which are in
// the database (retries.go), and the replica's sending as a whole (throttle.go). A receiver
// can also pause all replicas (pause.go). One with no URL only queues its events (sending.go).
package webhooks
