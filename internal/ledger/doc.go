// Package ledger keeps what each account has used, to invoice from. It is fed by the
// engine's events, and is never read back from the store of usage.
//
// # The way of a cost
//
//  1. Record (recorder.go) adds it to this replica's totals in memory.
//  2. Each second the replica appends those totals to the database as one batch
//     (append.go). A batch has its run's id and a sequence number, so a retry adds nothing.
//  3. Any replica rolls the batches up (rollup.go), under the ledger's lock. That books each
//     cost (book.go) to an hour, a day, a billing period (period.go) and its quotas' counts
//     (count.go). It splits the cost into included, credit and overage, as package quota says.
//  4. The same transaction closes the periods that every live replica has written past, and
//     puts the webhooks' events into the outbox (events.go). So each event is made once.
//  5. Every replica reads what has changed of paid quotas (standings.go). The engine works
//     out their sizes from that.
//
// A roll-up writes several rows for each account, so it runs less often the longer it
// takes: from every second to every 30 seconds.
//
// # Quotas come back
//
// The ledger is behind the store, so a count in the store is never lower than the ledger's,
// unless the store has lost it. Each second a replica compares some counts (restore.go).
// Say that the ledger has 900 for a count, and the store 3:
//
//  1. The difference could be refunds that are still on their way to the ledger. So the
//     replica waits until all replicas have written, and rolls up.
//  2. The ledger has had no refund or reset since. The store's count is raised to the
//     ledger's (raise.go), which adds nothing if another replica has done so first.
//
// A store that is rolled back past a reset has too much instead. A count that was reset is
// set again if the store had more of it than the ledger ever gets to hear of (lostreset.go).
//
// A cost that was admitted in an outage reaches the store later, from the replica's backlog.
// It is in the totals at once, but in the count only after that. Otherwise it would count twice.
//
// # Time
//
// Hours and periods go by the database's clock, which each replica follows. Counts go
// by the store's clock, as their windows do.
package ledger
