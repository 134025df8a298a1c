domain: d
default_tier: fre #! unknown tier "fre"; did you mean "free"?
tiers:
  free: {capacity: 1, refill_rate: 1} #! has no limit with scope "export", which the rule at tiers.yaml:21:5 uses
  FREE: {capacity: 2, refill_rate: 1} #! also at tiers.yaml:4:3
  staff: {unlimited: true}
  trial: {unlimited: true, shadow_mode: true} #! shadow_mode cannot stand here
api_keys:
  - {key: sk_live_secret, account: ann, tier: free}
  - {key: Bearer sk_live_secret, account: bob, tier: free} #! this API key is also at tiers.yaml:9:5
  - {key: b, account: ann, tier: staff} #! account "ann" is on tier "free" at tiers.yaml:9:5
  - {key: free, tier: sk_live_swapped} #! unknown tier, not shown in case it is the key; choose from free, staff, trial
  - {key: d} #! needs a tier
  - {key: "", tier: free} #! cannot be empty
  - {tier: free} #! needs either key or sha256
  - {sha256: sk_live_secret, tier: free} #! 64 hex digits
  - {sk_live_secret: free} #! not shown in case it is a secret
  - {key: e, teir: free} #! did you mean "tier"?
descriptors:
  - {key: a, tier_from: api_keys}
  - {key: b, tier_from: api_keys, scope: export}
---
domain: other
descriptors:
  - {key: a, tier_from: api_keys} #! domain "other" has none
