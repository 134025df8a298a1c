// Package accounts has the operations on what changes while Tollgate runs: accounts, their
// keys and grants, overrides of tiers and limits, address ranges and staff tokens.
//
// The database is the only authority. Each replica keeps a copy of the records in memory,
// and requests read only that copy, so no request comes through this package.
//
//	live      the records, the copy, and the feed that keeps it up to date
//	usages    reading and setting usage, and balances of credit
//	audit     the audit trail, and who makes a change
//	lastuse   when each key was last used
//	apierror  why an operation was refused
//
// A [Registry] has a group of operations for each kind of thing, such as [Keys] in keys.go. An operation
// reads through a view, which is one domain of the copy beside its rules (view.go). It writes through
// an edit, which is a view that also collects the records of a change (change.go).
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
// No reply rests on a commit that a synchronous standby has not confirmed. A change that finds nothing
// to do, as a repeat does, therefore commits a write too. If the database loses changes all the
// same, a replica makes those again that shut somebody out (lostchanges.go).
//
// An import or a restore writes its rows first and takes the lock last (largechange.go), so that
// it holds up no other change on PostgreSQL. If it begins at 43 and a key is
// revoked meanwhile, the revocation is 44 and the import 45.
//
// # Adding a kind of record
//
// First describe it in package live, whose doc.go has the steps. It is then committed, fed to the
// other replicas and written to backups. Its file here, like grants.go, has its operations and calls
// register (kinds.go) with three functions: whether a backup's record is valid, whether it replaces
// the stored one, and its audit entry. A test fails until it does.
//
// A new group of operations also needs a field in [Registry], and a new audit action a place in audit/event.go.
//
// # Time
//
// A change goes by the database's clock, so a replica whose own is wrong stores
// nothing wrong. Requests go by the replica's.
package accounts
