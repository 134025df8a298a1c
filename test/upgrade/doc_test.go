// Package upgrade tests that what formats 1 and 2 stored carries over.
//
// The tests without a build tag read testdata/format1.jsonl, which the last
// release of format 1 made under testdata/rules.yaml. Those with the tag
// "upgrade" build the last release of each format from the git history, and run it:
//
//	make test-upgrade
//
// To make the fixture again:
//
//	go test -tags upgrade ./test/upgrade -run TestRecordFixture -record
package upgrade
