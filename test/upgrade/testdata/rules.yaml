# The rules under which format1.jsonl was made. Make it again after any change.
# Buckets drain slowly, so that no level moves while the fixture is recorded.
domain: api
tiers:
  buckets:
    - {name: burst, capacity: 10, refill_rate: 1/hour}
    - {name: queue, capacity: 20, leak_rate: 2/hour}
    - {name: steady, capacity: 100, refill_rate: 3/hour}
    - {name: tokens, scope: tokens, unlimited: true}
  plan:
    - {name: rate, capacity: 50, refill_rate: 1/hour}
    - {name: monthly, requests_per_unit: 1000, unit: month}
    - {name: token_rate, scope: tokens, capacity: 5000, refill_rate: 1/hour}
    - {name: token_quota, scope: tokens, requests_per_unit: 4000000000, unit: month}
  capped:
    - {name: quota, requests_per_unit: 1000, unit: month}
    - {name: cap, requests_per_unit: 100, unit: month}
    - {name: tokens, scope: tokens, unlimited: true}
api_keys:
  - {key: key-buckets, account: buckets, tier: buckets}
  - {key: key-plan, account: plan, tier: plan}
  - {key: key-billing-day, account: billing-day, tier: plan}
  - {key: key-now-window, account: now-window, tier: plan}
  - {key: key-now-bucket, account: now-bucket, tier: plan}
  - {key: key-replaced, account: replaced, tier: capped}
  - {key: key-reset, account: reset, tier: capped}
  - {key: key-unlimited, account: unlimited, tier: capped}
descriptors:
  - {key: api_key, tier_from: api_keys}
  - key: meter
    value: tokens
    descriptors:
      - {key: api_key, tier_from: api_keys, scope: tokens}
  - key: path
    value: /search
    descriptors:
      - {key: api_key, rate_limit: {requests_per_unit: 100, unit: month}}
  - {key: remote_address, rate_limit: {requests_per_unit: 100, unit: day}}
  - {key: token, rate_limit: {capacity: 10, refill_rate: 1/hour}}
  - {key: leaky, rate_limit: {capacity: 10, leak_rate: 1/hour}}
  - {key: fixed, rate_limit: {requests_per_unit: 100, unit: day}}
  - {key: sliding, rate_limit: {requests_per_unit: 100, unit: second, unit_multiplier: 10, algorithm: sliding_window}}
  - key: two_sliding
    rate_limit:
      - {name: first, requests_per_unit: 100, unit: second, unit_multiplier: 10, algorithm: sliding_window}
      - {name: second, requests_per_unit: 50, unit: second, unit_multiplier: 10, algorithm: sliding_window}
  - key: shadow
    shadow_mode: true
    rate_limit:
      - {name: shadow_rate, capacity: 10, refill_rate: 1/hour}
      - {name: shadow_quota, requests_per_unit: 100, unit: month}
      - {name: shadow_cap, requests_per_unit: 50, unit: month}
  - {key: campaign, rate_limit: {requests_per_unit: 1000, unit: day, replaces: [{name: quota}]}}
  - {key: closed, rate_limit: {requests_per_unit: 0, unit: day}}
