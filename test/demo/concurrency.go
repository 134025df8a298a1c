package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// showConcurrency reaches the limit on concurrent requests twice, which shows that the first ones were freed.
func showConcurrency(t rig.T, compose *rig.Compose) {
	const requests = 5
	_, token := compose.Dashboard()
	fmt.Println("\ndemo-streaming may have 3 requests open at once, and /slow takes 2 s.")
	for _, when := range []string{"requests at once", "more, after those"} {
		rig.Eventually(t, "no request is open", func() bool {
			return rig.Used(t, compose.Addrs["tollgate-1:8090"], token, "demo-chatbot", "streams") == 0
		})
		statuses := sendAtOnce(t, "http://"+compose.Envoy.Addr+"/slow", "demo-streaming", requests)
		fmt.Printf("%d %-21s %s\n", requests, when, strings.Join(statuses, " "))
	}
}

// sendAtOnce sends requests in parallel, and returns their statuses, sorted.
func sendAtOnce(t rig.T, url, key string, count int) []string {
	statuses, failures := make([]string, count), make([]error, count)
	var requests sync.WaitGroup
	for i := range count {
		requests.Go(func() {
			response, err := rig.Try("GET", url, "", "x-api-key", key)
			statuses[i], failures[i] = strconv.Itoa(response.Status), err
		})
	}
	requests.Wait()
	rig.Must(t, errors.Join(failures...))
	slices.Sort(statuses)
	return statuses
}
