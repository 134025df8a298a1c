// Package transfer moves accounts into and out of the database: backups, CSV
// files, and the journal in which format 1 kept them.
package transfer
