// Package step is the arithmetic that all stores share: from a usage, a time and
// a request's charges, to the new usage and the results. It does no I/O, takes
// no lock and is given its time.
//
// [Step.Apply] is the entry point. It works on one [State] for each key. A state
// is a decoded usage, which is a list of buckets (bucket.go), a window's count
// (count.go), the counts of quotas (quota.go) or open leases (leases.go).
// usage.go and quotausage.go have the bytes in which the first three are stored.
//
// The Redis store's Lua repeats the part that changes usage, and a test holds the
// two to the same bytes. A change here needs the same change there.
package step
