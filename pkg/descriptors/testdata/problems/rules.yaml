domain: d
descriptor: [] #! did you mean "descriptors"?
tiers: {free: {unlimited: true}}
descriptors:
  - {value: x} #! a rule needs a key
  - just text #! a rule must be a map
  - {key: a, value: sk_live_secret}
  - {key: a, value: sk_live_secret} #! the rule at rules.yaml:7:5 has the same key and value
  - {key: b, value: [x, y]} #! must be a single value
  - {key: c, capacity: 5} #! capacity cannot stand here; it belongs under "rate_limit"
  - {key: d, descriptors: {key: e}} #! must be a list
  - {key: e, share_threshold: true} #! needs a * in the key or value
  - {key: f, cidr: [10.0.0.0/33]} #! is not an address or a range
  - {key: g, cidr: 10.0.0.0/8, value: x} #! by value or by cidr, not both
  - {key: h, cidr: 10.0.0.0/8, action: deny}
  - {key: h, cidr: 10.0.0.0/8, action: allow} #! also in the rule at rules.yaml:15:5
  - {key: i, action: deny, cidr: } #! cidr has no value
  - {key: j, action: block} #! choose from allow, deny
  - {key: k, action: deny, shadow_mode: true} #! cannot have shadow_mode
  - {key: l, action: allow, rate_limit: {unlimited: true}} #! cannot have rate_limit
  - {key: m, tier_from: api_key} #! did you mean "api_keys"?
  - {key: n, tier_from: descriptor} #! nest this rule under one with key: tier
  - {key: o, tier_from: api_keys, rate_limit: {unlimited: true}} #! takes its limits from the tier
  - {key: p, tier_from: api_keys, descriptors: [{key: q, tier_from: api_keys}]} #! has a tier_from already
  - {key: q, scope: export} #! scope needs a tier_from
  - {key: r, ipv6_prefix: 129} #! from 1 to 128
  - {key: s, metadata: {a: .inf}} #! must be finite
  - {key: t, value: , action: allow} #! would allow every value
  - {key: u, value: "", action: deny} #! would deny every value
  - {key: remote_address, value: 192.0.2.1}
  - {key: remote_address, value: "::ffff:192.0.2.1", action: deny} #! the same address in another spelling; merge the two
---
descriptors: [] #! a rule file needs a domain
