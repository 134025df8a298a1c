package clock_test

import (
	"fmt"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
)

func ExampleManual() {
	manual := clock.NewManual(time.Date(2027, time.January, 31, 23, 0, 0, 0, time.UTC))
	var billing clock.Clock = manual.Now

	manual.Advance(time.Hour)
	fmt.Println(billing.Now())
	// Output: 2027-02-01 00:00:00 +0000 UTC
}
