package descriptors

import (
	"net"
	"net/netip"
	"strings"
)

// The keys under which Envoy sends a client's address and its network.
const (
	AddressKey = "remote_address"
	networkKey = "masked_remote_address"
)

// defaultIPv6Prefix is the length of the IPv6 network that counts as one client.
// It is the least that a provider gives a customer, who can use any address in it.
const defaultIPv6Prefix = 64

// ParseRange reads an address or a CIDR range. An address is a range of one.
// A zone is dropped, and IPv4 written as IPv6 becomes IPv4.
func ParseRange(text string) (netip.Prefix, bool) {
	if !strings.Contains(text, "/") {
		addr, err := netip.ParseAddr(text)
		addr = addr.Unmap()
		return netip.PrefixFrom(addr, addr.BitLen()), err == nil
	}
	prefix, err := netip.ParsePrefix(text)
	const bitsBeforeIPv4 = 96
	if prefix.Addr().Is4In6() && prefix.Bits() >= bitsBeforeIPv4 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-bitsBeforeIPv4)
	}
	return prefix, err == nil
}

func isAddressKey(key string) bool { return key == AddressKey || key == networkKey }

// client is the address or the network in an entry's value.
type client struct {
	// address is not valid if the value is neither.
	address netip.Prefix
	// wrapper is the IPv6 address that was sent, if address is the IPv4 client inside it.
	wrapper netip.Prefix
}

// parseClient reads what [ParseRange] does, and an address in brackets or with a port.
func parseClient(value string) client {
	prefix, ok := ParseRange(value)
	if !ok {
		prefix, ok = ParseRange(withoutPort(value))
	}
	if !ok {
		return client{}
	}
	if inner := ipv4Inside(prefix.Addr()); inner.IsValid() && prefix.IsSingleIP() {
		return client{address: netip.PrefixFrom(inner, inner.BitLen()), wrapper: prefix}
	}
	return client{address: prefix}
}

// ParseClient returns the address or the network that an entry's value is counted
// and matched as. It is not valid if the value is neither.
func ParseClient(value string) netip.Prefix { return parseClient(value).address }

// Client returns the client of a request's first remote_address: an IPv4 address, or the
// network around an IPv6 one. It is not valid if there is none, or if the rules keep it secret.
func (d *Domain) Client(request *Request) netip.Prefix {
	if d == nil || d.IsSecret(AddressKey) {
		return netip.Prefix{}
	}
	for i := range request.Descriptors {
		for _, entry := range request.Descriptors[i].Entries {
			if entry.Key == AddressKey {
				return clientNetwork(ParseClient(entry.Value))
			}
		}
	}
	return netip.Prefix{}
}

// clientNetwork returns the range that one client has. A range is no client, and gives one that is not valid.
func clientNetwork(address netip.Prefix) netip.Prefix {
	switch {
	case !address.IsSingleIP():
		return netip.Prefix{}
	case address.Addr().Is6():
		return netip.PrefixFrom(address.Addr(), defaultIPv6Prefix).Masked()
	}
	return address
}

func withoutPort(value string) string {
	if host, _, err := net.SplitHostPort(value); err == nil {
		return host
	}
	return strings.Trim(value, "[]")
}

// The IPv6 ranges whose addresses stand for an IPv4 client.
var (
	nat64          = netip.MustParsePrefix("64:ff9b::/96")
	localNAT64     = netip.MustParsePrefix("64:ff9b:1::/96")
	ipv4Translated = netip.MustParsePrefix("::ffff:0:0:0/96")
	sixToFour      = netip.MustParsePrefix("2002::/16")
	teredo         = netip.MustParsePrefix("2001::/32")
)

// ipv4Inside returns the IPv4 client that an IPv6 address stands for, if any.
func ipv4Inside(addr netip.Addr) netip.Addr {
	b := addr.As16()
	switch {
	case !addr.Is6():
	case nat64.Contains(addr) || localNAT64.Contains(addr) || ipv4Translated.Contains(addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:]))
	case teredo.Contains(addr): // it holds the client with every bit inverted
		return netip.AddrFrom4([4]byte{^b[12], ^b[13], ^b[14], ^b[15]})
	}
	return netip.Addr{}
}

// hasSeveralSpellings reports whether an address could be written in another way.
// One with no colon and no brackets cannot, which saves parsing it.
func hasSeveralSpellings(value string) bool { return strings.ContainsAny(value, ":[]") }

// canonical returns the entry's value, and for an address its one spelling.
func canonical(e Entry) string {
	if !isAddressKey(e.Key) || !hasSeveralSpellings(e.Value) {
		return e.Value
	}
	prefix := parseClient(e.Value).address
	switch {
	case !prefix.IsValid():
		return e.Value
	case strings.Contains(e.Value, "/"):
		return prefix.String()
	}
	return prefix.Addr().String()
}

// network returns what a value is counted as: for an IPv6 address its network of
// that many bits, for an IPv4 address itself with no port, and otherwise the value.
func network(value string, bits int) string {
	if !hasSeveralSpellings(value) {
		return value
	}
	parsed := parseClient(value)
	prefix := parsed.address
	switch {
	case !prefix.IsValid():
		return value
	case bits == parsed.wrapper.Bits():
		// Each address is to count apart, and many can have one IPv4 client inside.
		return parsed.wrapper.String()
	case prefix.Addr().Is4() && prefix.IsSingleIP():
		return prefix.Addr().String()
	}
	return netip.PrefixFrom(prefix.Addr(), min(bits, prefix.Bits())).Masked().String()
}
