// Package transfer moves data into and out of Tollgate: backups, CSV files, and the usage
// that earlier storage formats left in Redis. Package format1 reads what only format 1 had.
package transfer
