package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

func TestNoWarningSilencesAnotherUntilTheSlotsAreFull(t *testing.T) {
	var throttle warningThrottle
	slots, start := len(throttle.slots), time.Unix(1_800_000_000, 0)
	for _, step := range []struct {
		after          time.Duration
		warnings, want int
	}{
		{0, 40, 40},
		{time.Second, 40, 0},
		{2 * time.Second, 1000, slots - 40},
		{2 * time.Minute, 1000, slots},
	} {
		allowed := 0
		for n := range step.warnings {
			if throttle.allow("api", []descriptors.Entry{{Key: fmt.Sprint("key", n)}}, start.Add(step.after)) {
				allowed++
			}
		}
		if allowed != step.want {
			t.Errorf("%+v: %d were allowed", step, allowed)
		}
	}
}

func TestAWarningIsNotRepeatedInTheSlotOfOneThatHasEnded(t *testing.T) {
	var throttle warningThrottle
	start := time.Unix(1_800_000_000, 0)
	for n := range len(throttle.slots) - 1 {
		throttle.allow(fmt.Sprint("early", n), nil, start)
	}
	first, second := throttle.allow("late", nil, start.Add(59*time.Second)), throttle.allow("late", nil, start.Add(61*time.Second))
	if !first || second {
		t.Errorf("allowed at first: %v, and two seconds later: %v", first, second)
	}
}
