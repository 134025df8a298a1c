// Package accounts holds what changes while Tollgate runs: accounts, their
// keys, overrides of tiers and limits, address ranges, staff tokens and the audit trail.
//
// The database is the only authority. Each replica keeps a copy of everything
// but the audit trail in memory, and requests read only that copy.
//
// A [Registry] has a feed, which writes the copy. The copy is a state (state.go), with
// one domain (domain.go) for each name. A view is one domain beside its rules, for
// reading, and an edit is a view that also collects the records of a change.
//
// An account, a key or a range is "live" if it is stored here, and not only in a rule file.
//
// # A change
//
// A change is one transaction (commit.go). It takes the writers' lock, brings
// the copy up to date, and works out its records from the copy. Then it writes
// them, their audit entries, and a row in tollgate_changes with the next version.
// After the commit it goes into this replica's copy at once. The feed brings it to the others.
//
// # The feed
//
// Four times a second a replica asks for the latest version (feed.go). If its
// copy is at 41 and the answer is 43, it reads the ids of changes 42 and 43, and
// then the rows that have those ids. A version is taken under the writers' lock,
// which is held until the commit. So 43 cannot be seen before 42, and the feed
// skips nothing.
//
// An import or a restore writes its rows first and takes the lock last, so that
// it holds up no other change on PostgreSQL. If it begins at 43 and a key is
// revoked meanwhile, the revocation is 44 and the import 45.
//
// # Time
//
// A change goes by the database's clock, so a replica whose own is wrong stores
// nothing wrong. Requests go by the replica's.
package accounts
