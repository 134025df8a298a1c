package descriptors

import (
	"net/netip"
	"strings"
)

// The keys under which Envoy sends a client's address and its network.
const (
	AddressKey = "remote_address"
	networkKey = "masked_remote_address"
)

// defaultIPv6Prefix is the least that a provider gives one customer, who can
// use any address in it.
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
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix, err == nil
}

// canonical returns the entry's value, and for an address its one spelling.
// Only IPv6 has several.
func canonical(e Entry) string {
	if e.Key != AddressKey && e.Key != networkKey || !strings.Contains(e.Value, ":") {
		return e.Value
	}
	prefix, ok := ParseRange(e.Value)
	switch {
	case !ok:
		return e.Value
	case strings.Contains(e.Value, "/"):
		return prefix.String()
	}
	return prefix.Addr().String()
}

// network returns the first bits of an IPv6 address, and any other value whole.
func network(value string, bits int) string {
	if !strings.Contains(value, ":") {
		return value
	}
	prefix, ok := ParseRange(value)
	switch {
	case !ok:
		return value
	case prefix.Addr().Is4() && prefix.IsSingleIP():
		return prefix.Addr().String()
	}
	return netip.PrefixFrom(prefix.Addr(), min(bits, prefix.Bits())).Masked().String()
}
