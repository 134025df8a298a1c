// Package format1 opens what storage format 1 left behind. Its replicas must have stopped.
//
// An [Importer] reads the accounts from their journal into the database. A [Converter] rewrites the
// usage in Redis as format 2 kept it. For a client with no account, that is also how it is kept today.
package format1
