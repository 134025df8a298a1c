package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const (
	usualKeys    = 10_000
	manyLeases   = 100_000
	manyAccounts = 100_000
)

// workload is a load, and what to do around it.
type workload struct {
	name string
	load
	// only, if set, names the targets that it applies to.
	only []string
	// rounds, duration and warmUp, if set, replace the usual ones.
	rounds           int
	duration, warmUp time.Duration
	// control, if set, is a second workload to compare with, on a service of its own.
	control *workload
	// ofBefore, if set, has the load and the rules for the target before.
	ofBefore *workload
	// rules, if set, replace Tollgate's usual ones.
	rules string
	// service, if set, starts a target's build of Tollgate, with an account for each key.
	service func(t rig.T, binary string, redis redisServers, accounts int) service
	// peerDescriptors, if set, replace the load's for the peer, which needs one for each limit.
	peerDescriptors []string
	// report, if set, measures something other than speed in place of the rounds, and returns its figures as text.
	report func(rig.T, load) string
	// scales is set if the flag -scale applies.
	scales bool
	// gateway, if set, starts an Envoy for the load to go through.
	gateway func(t rig.T, serviceAddr string) *rig.Envoy
	// busyHolder adds a client that keeps taking and freeing a lease, beside openLeases that it never frees.
	busyHolder bool
	openLeases int
	// refused is set if every measured call should be.
	refused bool
	// ofPeersRate, if the peer has run the first workload, sets perSecond to this
	// share of what it managed.
	ofPeersRate float64
	hangRedis   bool
}

func (w workload) appliesTo(target target) bool {
	return w.only == nil || slices.Contains(w.only, target.name)
}

// scaled returns the workload with a share of its keys and its time.
func (w workload) scaled(share float64) workload {
	w.keys = int(share * float64(w.keys))
	w.duration = time.Duration(share * float64(w.duration))
	if w.control != nil {
		w.control = new(w.control.scaled(share))
	}
	return w
}

func busy(keys int, descriptors ...string) load {
	return load{descriptors: descriptors, keys: keys, inFlight: 128, timeout: time.Second}
}

func workloads() []workload {
	one := busy(usualKeys, "api_key=key{n}")
	serial, paced := one, one
	serial.inFlight = 1
	paced.perSecond = 5000
	impatient := paced
	impatient.timeout = 20 * time.Millisecond
	plan := busy(usualKeys, "api_key={key}", "remote_address={address}")
	const request = "tollgate_request=GET,path=/v1/items,host=api.example.com"
	forAccount := busy(usualKeys, append([]string{request}, plan.descriptors...)...)
	forUser := busy(usualKeys, append([]string{request + ",user=user{n}"}, plan.descriptors...)...)
	unrouted := busy(usualKeys, "api_key=key{n}", "remote_address={address}")
	routed := unrouted
	routed.descriptors = append([]string{"tollgate_request=GET,path=/v1/resource{route}/items/{n}?page=2,host=api.example.com"}, unrouted.descriptors...)
	ours, onRedis := []string{tollgate, inMemory}, []string{tollgate, peer, tunedPeer}
	return []workload{
		{name: "one", load: one},
		{name: "three", load: busy(usualKeys, "api_key=key{n}", "remote_address={address}", "global=all")},
		{name: "hot", load: busy(1, "api_key=key{n}")},
		{name: "tier", load: busy(usualKeys, "customer=key{n}"), only: ours},
		{name: "flood", load: busy(100, "spent=key{n}"), only: onRedis, refused: true},
		{name: "serial", load: serial, only: append([]string{before}, onRedis...)},
		{name: "half", load: paced, only: onRedis, ofPeersRate: 0.5},
		{name: "rate", load: paced, only: onRedis, ofPeersRate: 1},
		{
			name: "routes", load: routed, only: ours, rules: routeRules(manyRoutes),
			control: &workload{name: "no routes", load: unrouted, rules: routeRules(0)},
		},
		{name: "envoy", load: one, only: onRedis, gateway: startShippedGateway},
		{
			name: "receipts", load: one, only: []string{tollgate}, gateway: startTokensGateway, rules: receiptRules("streaming"),
			control: &workload{name: "no receipt", load: one, gateway: startTokensGateway, rules: receiptRules("plain")},
		},
		pricedWorkload(),
		{
			name: "authz", load: one, only: []string{tollgate}, gateway: startAuthorizingGateway, rules: routeRules(manyRoutes),
			control: &workload{name: "rate limit service", load: one, gateway: startTokensGateway, rules: routeRules(manyRoutes)},
		},
		{
			name: "logs", load: one, only: []string{tollgate}, gateway: startAuthorizingGateway, rules: receiptRules("streaming"),
			control: &workload{name: "no receipt", load: one, gateway: startAuthorizingGateway, rules: receiptRules("plain")},
		},
		{
			name: "leases", load: one, only: ours, rules: leaseRules(), busyHolder: true, openLeases: manyLeases,
			control: &workload{name: "none open", load: one, rules: leaseRules(), busyHolder: true},
		},
		{
			name: "million", load: busy(1_000_000, "api_key=key{n}"), only: []string{tollgate}, warmUp: 90 * time.Second,
			control: &workload{name: fmt.Sprint(usualKeys, " keys"), load: one},
		},
		{
			name: "ledger", load: plan, only: append([]string{before, onCluster, beforeOnCluster}, onRedis...), service: startWithLedger,
			rounds: 3, duration: 20 * time.Second, scales: true,
			peerDescriptors: []string{"api_key={key}", "per_minute={key}", "per_month={key}", "remote_address={address}"},
			control:         &workload{name: "no ledger", load: plan, only: []string{tollgate}, service: startWithoutLedger},
		},
		{
			name: "users", load: forUser, only: []string{tollgate}, service: startWithBudgets, rounds: 5, duration: 6 * time.Second, scales: true,
			control: &workload{name: "no budget or user", load: forAccount, service: startWithLedger},
		},
		{
			name: "mixed", load: plan, only: []string{tollgate, before}, service: startWithSomeLeases, rounds: 5, duration: 6 * time.Second, scales: true,
			control: &workload{name: "no leases", load: plan, only: []string{tollgate}, service: startWithLedger},
		},
		{
			name: "zones", load: plan, only: []string{tollgate}, service: startInManyZones, rounds: 3, duration: 10 * time.Second, scales: true,
			control: &workload{name: "one calendar", load: plan, service: startWithLedger},
		},
		{name: "accounts", load: busy(1_000_000, plan.descriptors...), scales: true, report: reportAccounts},
		{name: "streams", load: load{inFlight: 2, timeout: 500 * time.Millisecond}, report: reportStreams},
		{name: "interfaces", load: load{keys: manyAccounts}, scales: true, report: reportInterfaces},
		{name: "changes", report: reportChanges},
		{name: "verify", load: busy(1_000_000, plan.descriptors...), scales: true, report: reportVerify},
		{name: "transfer", load: busy(1_000_000, plan.descriptors...), scales: true, report: reportTransfer},
		{name: "history", load: load{keys: manyAccounts}, scales: true, report: reportHistory},
		{name: "pages", load: load{keys: manyAccounts}, scales: true, report: reportPages},
		{name: "hang", load: impatient, only: []string{tollgate}, rounds: 1, duration: 30 * time.Second, hangRedis: true},
	}
}
