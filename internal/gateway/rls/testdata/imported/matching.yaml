# Which rule a descriptor reaches.
domain: library
descriptors:
  # An exact value beats the key alone, and a value with no limit is exempt.
  - key: card
    rate_limit: {unit: minute, requests_per_unit: 30}
  - key: card
    value: staff
    rate_limit: {unit: second, requests_per_unit: 8}
  - key: card
    value: kiosk
  - key: card
    value: stolen
    rate_limit: {unit: hour, requests_per_unit: 0}

  # A descriptor gets the limit at its own depth, and no other branch is tried.
  - key: branch
    rate_limit: {unit: hour, requests_per_unit: 900}
    descriptors:
      - key: desk
        descriptors:
          - key: action
            value: renew
            rate_limit: {unit: day, requests_per_unit: 12}
  - key: branch
    value: harbour
    descriptors:
      - key: floor
        rate_limit: {unit: minute, requests_per_unit: 4}

  # Of the patterns the first wins. An exact value beats them all.
  - key: shelf
    rate_limit: {unit: minute, requests_per_unit: 50}
  - key: shelf
    value: maps/*
    rate_limit: {unit: minute, requests_per_unit: 21}
  - key: shelf
    value: maps/old/*
    rate_limit: {unit: minute, requests_per_unit: 22}
  - key: shelf
    value: "*/rare/*.tiff"
    share_threshold: true
    rate_limit: {unit: minute, requests_per_unit: 23}
  - key: shelf
    value: maps/index
    rate_limit: {unit: minute, requests_per_unit: 24}
