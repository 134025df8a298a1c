package descriptors_test

import (
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// spellings are the ways in which the client 203.0.113.5 can arrive.
var spellings = map[string]string{
	"with a port":             "203.0.113.5:4000",
	"in brackets":             "[203.0.113.5]",
	"mapped":                  "::ffff:203.0.113.5",
	"mapped, with a port":     "[::ffff:203.0.113.5]:4000",
	"translated":              "::ffff:0:cb00:7105",
	"NAT64":                   "64:ff9b::cb00:7105",
	"NAT64, in brackets":      "[64:ff9b::203.0.113.5]",
	"NAT64, with a port":      "[64:FF9B::CB00:7105]:4000",
	"local NAT64":             "64:ff9b:1::cb00:7105",
	"6to4":                    "2002:cb00:7105::1",
	"6to4, on another subnet": "2002:cb00:7105:ffff::2",
	"Teredo":                  "2001:0:4136:e378:8000:63bf:34ff:8efa",
}

// usageOf returns the key of the one usage that a descriptor spends.
func usageOf(t *testing.T, rules *descriptors.Rules, descriptor string) string {
	t.Helper()
	charges := rules.Plan(request(descriptor), nil, nil).Charges
	if len(charges) != 1 {
		t.Fatalf("%s has %d charges, want 1", descriptor, len(charges))
	}
	return charges[0].Key
}

func TestEverySpellingOfAClientMeetsItsRules(t *testing.T) {
	plain := load(t, domain("key: remote_address, <1>"))
	ranged := load(t, domain("key: remote_address, <1>", "key: remote_address, cidr: 203.0.113.0/24, action: deny"))
	exact := load(t, domain("key: remote_address, <1>", "key: remote_address, value: 203.0.113.5, <2>"))
	for name, address := range spellings {
		t.Run(name, func(t *testing.T) {
			descriptor := "remote_address=" + address
			wantReached(t, ranged, nil, map[string]string{descriptor: "denied"})
			wantReached(t, exact, nil, map[string]string{descriptor: "2"})
			for action, want := range map[descriptors.Action]string{descriptors.Deny: "denied", descriptors.Allow: "exempt"} {
				live := &liveTable{actions: map[string]descriptors.Action{"203.0.113.5": action}}
				wantReached(t, plain, live, map[string]string{descriptor: want})
			}
		})
	}
}

func TestEverySpellingOfAClientHasOneUsage(t *testing.T) {
	rules := load(t, domain("key: remote_address, <1>", "key: forwarded_for, cidr: 0.0.0.0/0, <1>"))
	for name, address := range spellings {
		for _, key := range []string{"remote_address=", "forwarded_for="} {
			t.Run(key+name, func(t *testing.T) {
				if usageOf(t, rules, key+address) != usageOf(t, rules, key+"203.0.113.5") {
					t.Errorf("%s has a usage of its own", address)
				}
			})
		}
	}
}

func TestAnIPv6ClientWithAPortKeepsItsNetwork(t *testing.T) {
	rules := load(t, domain("key: remote_address, <1>", "key: remote_address, cidr: '2001:db8:bad::/48', action: deny"))
	for _, address := range []string{"[2001:db8::1]:4000", "[2001:db8::2]", "[2001:db8::3%eth0]:1"} {
		if usageOf(t, rules, "remote_address="+address) != usageOf(t, rules, "remote_address=2001:db8::1") {
			t.Errorf("%s has a usage of its own", address)
		}
	}
	wantReached(t, rules, nil, map[string]string{"remote_address=[2001:db8:bad::1]:4000": "denied"})
}

func TestIPv4ClientsBehindOneTranslatorAreApart(t *testing.T) {
	rules := load(t, domain("key: remote_address, <1>"))
	for _, prefix := range []string{"64:ff9b::c000:20", "64:ff9b:1::c000:20", "2001:0:4136:e378:8000:63bf:3fff:fdf"} {
		usages := map[string]bool{}
		for _, last := range []string{"1", "2", "3", "4"} {
			usages[usageOf(t, rules, "remote_address="+prefix+last)] = true
		}
		if len(usages) != 4 {
			t.Errorf("four clients in %s… have %d usages", prefix, len(usages))
		}
	}
}

func TestADenyOfTheIPv6AddressBeatsAnAllowOfTheClientInside(t *testing.T) {
	const descriptor = "remote_address=2002:cb00:7105::1"
	inFile := load(t, domain("key: remote_address, cidr: 203.0.113.0/24, action: allow", "key: remote_address, cidr: '2002::/16', action: deny"))
	wantReached(t, inFile, nil, map[string]string{descriptor: "denied"})

	live := &liveTable{actions: map[string]descriptors.Action{"203.0.113.5": descriptors.Allow, "2002:cb00:7105::1": descriptors.Deny}}
	wantReached(t, load(t, domain("key: remote_address, <1>")), live, map[string]string{descriptor: "denied"})
}

// envoyproxy/ratelimit compares addresses as text, so its files may have one address twice.
func TestTwoSpellingsOfAnAddressKeepTheirOwnRules(t *testing.T) {
	const mapped, plain = "key: remote_address, value: '::ffff:192.0.2.1', <1>", "key: remote_address, value: 192.0.2.1, <2>"
	for _, file := range []string{domain(mapped, plain), domain(plain, mapped)} {
		rules := load(t, file)
		wantReached(t, rules, nil, map[string]string{
			"remote_address=::ffff:192.0.2.1": "1",
			"remote_address=192.0.2.1":        "2",
			"remote_address=192.0.2.1:4000":   "2",
		})
		if usageOf(t, rules, "remote_address=::ffff:192.0.2.1") != usageOf(t, rules, "remote_address=192.0.2.1") {
			t.Error("another spelling has a usage of its own")
		}
	}
}
