// Command bench measures Tollgate beside an empty gRPC server and, if PEER names
// its binary, envoyproxy/ratelimit. BEFORE may name another build of Tollgate.
// All runs on loopback; it needs Linux.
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
	rounds := flag.Int("rounds", 0, "turns that each target gets at each workload (default 15, or the workload's own)")
	duration := flag.Duration("duration", 0, "length of a turn (default 1s, or the workload's own)")
	chosenWorkloads := choice("workloads", ",", workloads(), func(w workload) string { return w.name })
	chosenTargets := choice("targets", ";", targets(os.Getenv("PEER"), os.Getenv("BEFORE")), func(t target) string { return t.name })
	scale := flag.Float64("scale", 1, "share of the accounts and the time that the large workloads get, for a quick try")
	emptyAddr := flag.String("serve-empty", "", "be the empty server, on this address")
	flag.Parse()
	t := rig.NewProgram()
	defer t.End()
	if *rounds < 0 || *duration != 0 && *duration < 10*time.Millisecond {
		t.Fatalf("-rounds must be at least 1, and -duration at least 10ms")
	}
	if *scale < 0.01 || *scale > 1 {
		t.Fatalf("-scale must be from 0.01 to 1")
	}
	if *emptyAddr != "" {
		serveEmpty(t, *emptyAddr)
	}

	fmt.Println(tableHead)
	var peersRate float64
	var reports []string
	for _, w := range *chosenWorkloads {
		if w.scales {
			w = w.scaled(*scale)
		}
		if w.report != nil {
			reports = append(reports, w.report(t, w.load))
			t.End()
			continue
		}
		w.perSecond = cmp.Or(w.ofPeersRate*peersRate, w.perSecond)
		w.rounds, w.duration = cmp.Or(*rounds, w.rounds, 15), cmp.Or(*duration, w.duration, time.Second)
		runs := w.alternate(t, *chosenTargets)
		t.End()
		for _, r := range runs {
			fmt.Println(w.row(r, runs))
			if w.name == "one" && r.name == peer {
				peersRate = summarize(r.rounds).perSecond
			}
		}
	}
	for _, report := range reports {
		fmt.Printf("\n%s\n", report)
	}
}

// choice defines a flag that picks some of all, by name.
func choice[T any](flagName, separator string, all []T, nameOf func(T) string) *[]T {
	var names []string
	for _, item := range all {
		names = append(names, nameOf(item))
	}
	known := strings.Join(names, separator)
	flag.Func(flagName, fmt.Sprintf("some of %q (default all)", known), func(list string) error {
		wanted := strings.Split(list, separator)
		for _, name := range wanted {
			if !slices.Contains(names, name) {
				return fmt.Errorf("%q is none of %q", name, known)
			}
		}
		all = slices.DeleteFunc(all, func(item T) bool { return !slices.Contains(wanted, nameOf(item)) })
		return nil
	})
	return &all
}
