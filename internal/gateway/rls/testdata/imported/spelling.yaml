# YAML as people write it.
domain: 2049
descriptors:
  - key: gate
    value: 007
    rate_limit: &usual
      unit: MINUTE
      requests_per_unit: 1_500
  - key: gate
    value: no
    rate_limit: *usual
  - key: gate
    value: True
    rate_limit:
      <<: *usual
      requests_per_unit: 0x20
  - key: ticket
    value: ""
    shadow_mode: off
    rate_limit: {unit: Hour, requests_per_unit: 3}
  - key: ticket
    value: crew
    rate_limit:
