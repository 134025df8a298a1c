package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/proto"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// tally is what one or more connections saw.
type tally struct {
	ok, overLimit, errors int
	latencies             []time.Duration
}

func (t *tally) percentile(p int) time.Duration { return t.latencies[(len(t.latencies)-1)*p/100] }

// load is a way of calling a service.
type load struct {
	// descriptors are as for [rig.Request], with {n} for the number of a key, {key} for its [rig.NumberedKey],
	// {address} for its client's, and {route} for the number of one of [manyRoutes].
	descriptors []string
	keys        int
	// inFlight calls are kept open, unless perSecond sets a rate.
	inFlight  int
	perSecond float64
	timeout   time.Duration
	// reportOf, if set, makes the report that follows each answer. The two then count as one call.
	reportOf func(receipt string) *rlsv3.RateLimitRequest
}

// bodies encodes one request for each key ahead of time, to keep the client cheap.
func (l load) bodies(t rig.T) [][]byte {
	bodies := make([][]byte, l.keys)
	for n := range bodies {
		descriptors := slices.Clone(l.descriptors)
		for i := range descriptors {
			descriptors[i] = strings.ReplaceAll(descriptors[i], "{n}", strconv.Itoa(n))
			descriptors[i] = strings.ReplaceAll(descriptors[i], "{route}", strconv.Itoa(n%manyRoutes))
			descriptors[i] = strings.ReplaceAll(descriptors[i], "{address}", fmt.Sprintf("10.%d.%d.%d", byte(n>>16), byte(n>>8), byte(n)))
			descriptors[i] = strings.ReplaceAll(descriptors[i], "{key}", rig.NumberedKey(n))
		}
		var err error
		bodies[n], err = proto.Marshal(rig.Request("api", descriptors...))
		rig.Must(t, err)
	}
	return bodies
}

// overGRPC runs the load on two connections, as from an Envoy with two workers.
func (l load) overGRPC(t rig.T, addr string, bodies [][]byte, duration time.Duration) tally {
	connections, end := 2, time.Now().Add(duration)
	if l.inFlight == 1 {
		connections = 1
	}
	return together(t, connections, func() (tally, error) {
		c, err := dial(addr, l.timeout, bodies)
		if err != nil {
			return tally{}, err
		}
		c.reportOf = l.reportOf
		if l.perSecond > 0 {
			err = c.pace(l.perSecond/float64(connections), end)
		} else {
			err = c.run(l.inFlight/connections, end)
		}
		return c.tally, err
	})
}

// callEach makes one call for each key.
func (l load) callEach(t rig.T, addr string, bodies [][]byte) tally {
	const longest = 10 * time.Minute
	c, err := dial(addr, l.timeout, bodies)
	rig.Must(t, err)
	c.eachOnce = true
	rig.Must(t, c.run(l.inFlight, time.Now().Add(longest)))
	return c.tally
}

// overHTTP runs the load through Envoy, with the key in x-api-key.
func (l load) overHTTP(t rig.T, addr string, duration time.Duration) tally {
	end := time.Now().Add(duration)
	return together(t, l.inFlight, func() (seen tally, err error) {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return seen, err
		}
		defer func() { _ = conn.Close() }()
		_ = conn.SetDeadline(end.Add(time.Minute))
		responses := bufio.NewReader(conn)
		for start := time.Now(); start.Before(end); start = time.Now() {
			_, _ = fmt.Fprintf(conn, "GET / HTTP/1.1\r\nhost: api\r\nx-api-key: key%d\r\n\r\n", rand.IntN(l.keys))
			response, err := http.ReadResponse(responses, nil)
			if err != nil {
				return seen, err
			}
			_ = response.Body.Close()
			if seen.latencies = append(seen.latencies, time.Since(start)); response.StatusCode == http.StatusOK {
				seen.ok++
			} else {
				seen.errors++
			}
		}
		return seen, nil
	})
}

func together(t rig.T, count int, connection func() (tally, error)) (sum tally) {
	tallies, failures := make([]tally, count), make([]error, count)
	var running sync.WaitGroup
	for i := range count {
		running.Go(func() { tallies[i], failures[i] = connection() })
	}
	running.Wait()
	rig.Must(t, errors.Join(failures...))
	for _, one := range tallies {
		sum.ok, sum.overLimit, sum.errors = sum.ok+one.ok, sum.overLimit+one.overLimit, sum.errors+one.errors
		sum.latencies = append(sum.latencies, one.latencies...)
	}
	slices.Sort(sum.latencies)
	return sum
}
