name: ignored
domain: d
tiers:
  free: [{unlimited: true}, {scope: unused, unlimited: true}] #! warning: tier "free" has a limit with scope "unused"
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: a, rate_limit: {requests_per_unit: 1, unit: day, shadow_mode: true}} #! warning: shadow_mode does nothing here; it belongs in a rule, beside "key"
  - {key: b, unlimited: true} #! warning: unlimited does nothing here; it belongs under "rate_limit"
  - {key: c, name: x} #! warning: name does nothing here
  - {key: d, rate_limit: {unit: day, name: per_user}} #! warning: with no requests_per_unit this limit refuses everything
  - {key: e, rate_limit: {requests_per_unit: 010, unit: day}} #! warning: requests_per_unit 010 is octal for 8
  - {key: f, value: x, value: y} #! warning: value is also on line 12; this one counts
  - {key: g, rate_limit: {unlimited: true, unit: unknown, requests_per_unit: 5}} #! warning: requests_per_unit does nothing
  - {key: h, rate_limit: {unlimited: true, replaces: [{name: per_usr}]}} #! warning: no limit is named "per_usr", so nothing is replaced; did you mean "per_user"?
  - {key: i, cidr: 10.0.0.1/8} #! warning: 10.0.0.1/8 has bits set past its length, so it means 10.0.0.0/8
  - {key: remote_address, value: 10.0.0.0/8} #! warning: a value matches one address
  - {key: j, value: "cafe\u0301"} #! warning: value has an accent saved as a separate character
  - {key: k, value: "x "} #! warning: value starts or ends with a space
  - {key: remote_address, value: 10.0.0.300, action: deny} #! warning: this is no address
  - {key: l, cidr: [], action: deny} #! warning: cidr is empty
  - {key: m, rate_limit: {unlimited: true, unit_multiplier: 3}} #! warning: unit_multiplier does nothing
  - {key: n, rate_limit: {unlimited: true, name: "two\nlines"}} #! warning: name is not one line of at most 256 bytes, so it becomes "two#
  - {key: remote_address, value: "2001:db8::1"}
  - {key: remote_address, value: "2001:DB8:0::1"} #! has the same address in another spelling
