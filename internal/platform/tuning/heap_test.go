package tuning

import (
	"log/slog"
	"runtime/debug"
	"testing"
)

func TestHeadroomYieldsToALimitAndToGOGC(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	t.Setenv("GOMEMLIMIT", "set") // so that no container's limit replaces the test's
	for _, c := range []struct {
		limit int64
		gogc  string
		want  int
	}{{limit: 8 << 30, want: maxHeadroom}, {limit: 64 << 20, want: 8 << 20}, {limit: 8 << 30, gogc: "50"}} {
		t.Setenv("GOGC", c.gogc)
		debug.SetMemoryLimit(c.limit)
		ballast = nil
		if Heap(slog.New(slog.DiscardHandler)); len(ballast) != c.want {
			t.Errorf("%+v: the headroom is %d", c, len(ballast))
		}
	}
}
