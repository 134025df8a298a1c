# Each kind of limit, and the keys that may stand beside one.
domain: post
descriptors:
  - key: parcel
    value: weekly
    rate_limit: {unit: week, requests_per_unit: 7}
  - key: parcel
    value: monthly
    rate_limit: {unit: month, requests_per_unit: 31}
  - key: parcel
    value: yearly
    rate_limit: {unit: year, requests_per_unit: 4294967295}
  - key: parcel
    value: single
    rate_limit: {unit: day, requests_per_unit: 1}
  - key: parcel
    value: internal
    rate_limit: {unlimited: true}
  - key: trial
    shadow_mode: true
    rate_limit: {unit: minute, requests_per_unit: 0}
  - key: sender
    detailed_metric: true
    value_to_metric: true
    rate_limit: {name: sender, unit: hour, requests_per_unit: 60}
  - key: courier
    rate_limit:
      replaces: [{name: sender}]
      unit: hour
      requests_per_unit: 600
  - key: stamps
    quota_mode: true
    metadata: {sold_by: counter}
    rate_limit: {unit: day, requests_per_unit: 15}
