package rig

import "testing"

// skipIfShort skips a test that is about to run a program, under go test -short.
// Without that flag a missing program fails the test.
func skipIfShort(t T, program string) {
	t.Helper()
	if test, isTest := t.(testing.TB); isTest && testing.Short() {
		test.Skipf("-short leaves out the tests that run %s", program)
	}
}
