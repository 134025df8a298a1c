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
	rounds := flag.Int("rounds", 15, "turns that each target gets at each workload")
	duration := flag.Duration("duration", time.Second, "length of a turn")
	onlyWorkloads := flag.String("workloads", "", "workloads to run, joined by commas (default all)")
	onlyTargets := flag.String("targets", "", "targets to run, joined by semicolons (default all)")
	emptyAddr := flag.String("serve-empty", "", "be the empty server, on this address")
	flag.Parse()
	t := rig.NewProgram()
	defer t.End()
	if *emptyAddr != "" {
		serveEmpty(t, *emptyAddr)
	}

	fmt.Println(tableHead)
	var peersRate float64
	for _, w := range workloads() {
		if !chosen(*onlyWorkloads, ",", w.name) {
			continue
		}
		if w.atPeersRate {
			w.perSecond = cmp.Or(peersRate, w.perSecond)
		}
		w.rounds, w.duration = cmp.Or(w.rounds, *rounds), cmp.Or(w.duration, *duration)
		runs := w.alternate(t, slices.DeleteFunc(targets(os.Getenv("PEER")), func(target target) bool {
			return w.only != nil && !slices.Contains(w.only, target.name) || !chosen(*onlyTargets, ";", target.name)
		}))
		t.End()
		for _, r := range runs {
			fmt.Println(w.row(r, runs))
			if w.name == "one" && r.name == peer {
				peersRate = summarize(r.rounds).perSecond
			}
		}
	}
}

func chosen(list, separator, name string) bool {
	return list == "" || slices.Contains(strings.Split(list, separator), name)
}
