// Command bench measures Tollgate beside an empty gRPC server and, if PEER names
// its binary, envoyproxy/ratelimit. All runs on loopback; it needs Linux.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func main() {
	rounds := flag.Int("rounds", 5, "runs of each workload on each target")
	duration := flag.Duration("duration", 3*time.Second, "length of a run")
	onlyWorkloads := flag.String("workloads", "", "workloads to run, joined by commas (default all)")
	onlyTargets := flag.String("targets", "", "targets to run, joined by semicolons (default all)")
	emptyAddr := flag.String("serve-empty", "", "be the empty server, on this address")
	flag.Parse()
	t := rig.NewProgram()
	defer t.End()
	if *emptyAddr != "" {
		serveEmpty(t, *emptyAddr)
	}

	fmt.Println("| Workload | Service | Decisions/s | × peer | × tuned | p50 µs | p99 µs | CPU µs | Redis µs | Peak MiB | Notes |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|---|")
	var peersRate float64
	for _, w := range workloads() {
		if !chosen(*onlyWorkloads, ",", w.name) {
			continue
		}
		if w.atPeersRate {
			w.perSecond = cmp.Or(peersRate, w.perSecond)
		}
		count := *rounds
		if w.warmUp+w.duration > 0 {
			count = 1 // the long ones
		}
		w.warmUp, w.duration = cmp.Or(w.warmUp, time.Second), cmp.Or(w.duration, *duration)
		chosenTargets := slices.DeleteFunc(targets(os.Getenv("PEER")), func(target target) bool {
			return w.only != nil && !slices.Contains(w.only, target.name) || !chosen(*onlyTargets, ";", target.name)
		})
		results := w.alternate(t, chosenTargets, count)
		for _, target := range chosenTargets {
			fmt.Println(w.row(target.name, results))
		}
		if w.name == "one" {
			peersRate = results[peer].perSecond
		}
	}
}

func chosen(list, separator, name string) bool {
	return list == "" || slices.Contains(strings.Split(list, separator), name)
}

// alternate takes the targets in turn, so that a machine whose speed drifts
// treats them alike.
func (w workload) alternate(t *rig.Program, targets []target, rounds int) map[string]measurement {
	bodies, runs := w.bodies(t), map[string][]measurement{}
	for range rounds {
		for _, target := range targets {
			runs[target.name] = append(runs[target.name], w.measure(t, target, bodies))
			t.End()
		}
	}
	results := map[string]measurement{}
	for name := range runs {
		results[name] = summarize(runs[name])
	}
	return results
}

func (w workload) row(name string, results map[string]measurement) string {
	m := results[name]
	ratio := func(other string) string {
		if results[other].perSecond == 0 || w.perSecond > 0 {
			return ""
		}
		return fmt.Sprintf("%.2f", m.perSecond/results[other].perSecond)
	}
	var notes []string
	if m.failed > 0 {
		notes = append(notes, fmt.Sprintf("%.0f failed", m.failed))
	}
	if m.degraded > 0 {
		notes = append(notes, fmt.Sprintf("%.0f decided without Redis", m.degraded))
	}
	if w.hangRedis {
		notes = append(notes, fmt.Sprintf("memory %+.0f MiB", m.memoryGrowth))
	}
	if m.redisKeys > 0 {
		notes = append(notes, fmt.Sprintf("%.0f keys of %.0f bytes", m.redisKeys, m.bytesPerKey))
	}
	return fmt.Sprintf("| %s | %s | %.0f | %s | %s | %.0f | %.0f | %.1f | %.2f | %.0f | %s |", w.name, name,
		m.perSecond, ratio(peer), ratio(tunedPeer), m.p50, m.p99, m.serviceCPU, m.redisCPU, m.peakMemory, strings.Join(notes, ", "))
}
