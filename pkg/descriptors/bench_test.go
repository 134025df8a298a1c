package descriptors_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

func BenchmarkLoad(b *testing.B) {
	for _, count := range []int{1_000, 10_000, 100_000} {
		var text strings.Builder
		text.WriteString("domain: d\ndescriptors:\n")
		for i := range count {
			fmt.Fprintf(&text, "  - key: user\n    value: user-%d\n    rate_limit:\n      unit: minute\n      requests_per_unit: %d\n", i, i)
		}
		b.Run(fmt.Sprint(count, " rules"), func(b *testing.B) {
			before := liveBytes()
			var rules *descriptors.Rules
			for b.Loop() {
				rules = load(b, text.String())
			}
			b.ReportMetric(float64(liveBytes()-before)/float64(rules.Domain("d").Size), "kept-B/rule")
		})
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func BenchmarkMatchAmongRanges(b *testing.B) {
	for _, count := range []int{10, 100_000} {
		var ranges []string
		for i := range count / 2 {
			ranges = append(ranges, fmt.Sprintf("%d.%d.%d.0/24", 1+i%200, i/200, i%251), fmt.Sprintf("'2001:db8:%x::/48'", i))
		}
		rules := load(b, domain("key: remote_address, <1>", "key: remote_address, action: deny, cidr: ["+strings.Join(ranges, ",")+"]"))
		requests := make([]*descriptors.Request, 1024)
		for i := range requests {
			requests[i] = request(fmt.Sprintf("remote_address=%d.%d.255.1", 1+i%200, i%250))
		}
		b.Run(fmt.Sprint(count, " ranges"), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				rules.Plan(requests[i%len(requests)], nil, nil)
			}
		})
	}
}
