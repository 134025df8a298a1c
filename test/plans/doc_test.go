// Package plans tests that usage stays right while plans change.
//
// Each test makes seeded scripts of calls. A script goes from rule text and
// live data through the descriptors package into every store. The model, in
// the files named model, says what the answers must be. It shares no code and
// no arithmetic with the stores, so that one mistake is unlikely to be in both.
//
// A failure prints the calls that led to it. To run only that seed and store:
//
//	go test ./test/plans -run 'TestStoresAgreeWithTheModel/^redis$/^seed_7$'
package plans
