package activity

import (
	"cmp"
	"net/netip"
	"slices"
)

// listLength is how many items each list of a report has at most.
const listLength = 10

// Rankings are who was refused most, and by what. Each list has its highest count first.
type Rankings struct {
	Accounts  []RefusedAccount `json:"accounts" maxItems:"10"`
	Addresses []RefusedAddress `json:"addresses" maxItems:"10"`
	Rules     []RefusingRule   `json:"rules" maxItems:"10"`
}

// RefusedAccount counts an account's refused requests. Its own [Cause] is the first of Causes.
type RefusedAccount struct {
	Account string `json:"account"`
	Domain  string `json:"domain"`
	Cause
	Count  uint64       `json:"count"`
	Causes []CauseCount `json:"causes" maxItems:"10" doc:"What refused it, most often first. The fields beside count repeat the first."`
}

// RefusedAddress counts the refused requests of a client's address.
type RefusedAddress struct {
	Address string       `json:"address" doc:"A range: one IPv4 address, or the /64 of an IPv6 one."`
	Domain  string       `json:"domain"`
	Count   uint64       `json:"count"`
	Causes  []CauseCount `json:"causes" maxItems:"10" doc:"What refused it, most often first."`
	Action  string       `json:"action,omitempty" enum:"allow,deny" doc:"What a live range now does with it."`
}

// RefusingRule counts how often a limit or a rule refused a request.
type RefusingRule struct {
	Domain string `json:"domain"`
	CauseCount
}

// CauseCount is how often one cause refused.
type CauseCount struct {
	Cause
	Account string `json:"account,omitempty" doc:"Whose requests they were. In a list of rules, it is there only for a limit of the account or its key."`
	Count   uint64 `json:"count"`
}

// totals add up the counts of many periods.
type totals map[Refusal]uint64

func (t totals) add(counts []Count) {
	for _, count := range counts {
		t[count.Refusal] += count.Count
	}
}

func (t totals) enforced() []Count { return t.list(false) }
func (t totals) shadow() []Count   { return t.list(true) }

func (t totals) list(shadow bool) (counts []Count) {
	for refusal, count := range t {
		if refusal.Shadow == shadow {
			counts = append(counts, Count{refusal, count})
		}
	}
	return counts
}

func rank(accounts, addresses, rules []Count) Rankings {
	rankings := Rankings{Accounts: []RefusedAccount{}, Addresses: []RefusedAddress{}, Rules: []RefusingRule{}}
	for _, client := range topClients(accounts, func(r Refusal) Refusal { return Refusal{Domain: r.Domain, Account: r.Account} }) {
		rankings.Accounts = append(rankings.Accounts, RefusedAccount{
			Account: client.Account, Domain: client.Domain, Cause: client.causes[0].Cause, Count: client.count, Causes: client.causes,
		})
	}
	for _, client := range topClients(addresses, func(r Refusal) Refusal { return Refusal{Domain: r.Domain, Address: r.Address} }) {
		rankings.Addresses = append(rankings.Addresses, RefusedAddress{
			Address: client.Address.String(), Domain: client.Domain, Count: client.count, Causes: client.causes,
		})
	}
	for _, rule := range top(rules) {
		rankings.Rules = append(rankings.Rules, RefusingRule{Domain: rule.Domain, CauseCount: rule.causeCount()})
	}
	return rankings
}

// refusedClient is an account or an address with all its refusals, whatever their causes.
type refusedClient struct {
	Refusal
	count  uint64
	causes []CauseCount
}

// topClients returns the most refused clients. clientOf keeps only the fields of a refusal that name its client.
func topClients(counts []Count, clientOf func(Refusal) Refusal) (clients []refusedClient) {
	sums, byClient := totals{}, map[Refusal][]Count{}
	for _, count := range counts {
		client := clientOf(count.Refusal)
		sums[client] += count.Count
		byClient[client] = append(byClient[client], count)
	}
	for _, sum := range top(sums.enforced()) {
		client := refusedClient{Refusal: sum.Refusal, count: sum.Count}
		for _, count := range top(byClient[sum.Refusal]) {
			client.causes = append(client.causes, count.causeCount())
		}
		clients = append(clients, client)
	}
	return clients
}

func (c Count) causeCount() CauseCount {
	return CauseCount{Cause: c.Cause, Account: c.Account, Count: c.Count}
}

// top sorts counts, and returns the highest. Ties go by name, so that every replica gives the same order.
func top(counts []Count) []Count {
	slices.SortFunc(counts, func(a, b Count) int {
		if a.Count != b.Count {
			return cmp.Compare(b.Count, a.Count)
		}
		return cmp.Or(
			cmp.Compare(a.Account, b.Account), netip.Prefix.Compare(a.Address, b.Address), cmp.Compare(a.Domain, b.Domain),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Tier, b.Tier), cmp.Compare(a.Result, b.Result), cmp.Compare(a.Source, b.Source),
		)
	})
	return counts[:min(len(counts), listLength)]
}
