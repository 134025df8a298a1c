// Package live is each replica's copy of the database's records, and the feed that keeps it
// up to date. A request reads only this copy, and takes no lock to do so.
//
// A [Copy] (copy.go) has a [State], with one [Domain] for each name. A Domain answers the
// questions of [descriptors.LiveDomain]. Changes are made by package accounts.
//
// # The feed
//
// Four times a second a replica asks for the latest version (feed.go). If its
// copy is at 41 and the answer is 43, it reads the ids of changes 42 and 43, and
// then the rows that have those ids. A version is taken under the writers' lock,
// which is held until the commit. So 43 cannot be seen before 42, and the feed
// skips nothing.
//
// The history may not lead on from 41: the database has lost that change, or the replica is so far behind
// that 42 has been pruned. The replica then reads everything into a second copy, and changes over to that.
//
// # Kinds of record
//
// A record is one row of the database. Each kind has one file here, such as grants.go. That
// has the record, whose tags name its columns and its fields in a backup; its form in memory; and a
// [Kind], which names its table and says how it goes into the copy. The feed, a commit, an import,
// a backup and a restore know of a kind only through that.
//
// To add a kind:
//
//  1. Give it a table in a migration, with a column change_id, and an index on that if it may be large.
//  2. Write its file here, and add its name to the three lists in kinds.go.
//  3. Write its operations in a file of package accounts, whose doc.go goes on from there.
//
// To add a column, give the record a field with a db tag and a json tag. Accounts and keys
// are not held as records in memory, so one of theirs needs a place in that form too.
package live
