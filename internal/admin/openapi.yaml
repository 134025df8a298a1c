openapi: 3.0.3
info:
  title: Tollgate admin API
  version: '1'
  description: >-
    Accounts, API keys, tier overrides, address ranges and usage. A change holds on the answering replica
    before it replies. Status 503 means that the store did not confirm it. The read-only token may make every
    GET but the export, and the two POSTs that only read. A JSON body may have 64 KiB, and a file 1 GiB.
servers:
  - url: /api/v1
security:
  - token: []

paths:
  /domains:
    get:
      operationId: listDomains
      summary: List the domains
      responses:
        '200': {$ref: '#/components/responses/Domains'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/accounts:
    parameters: [{$ref: '#/components/parameters/domain'}]
    get:
      operationId: listAccounts
      summary: List accounts by id
      description: The search matches part of an account's id, or the whole id of one of its keys.
      parameters:
        - $ref: '#/components/parameters/search'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/limit'
        - {name: tier, in: query, description: Only the accounts on this tier., schema: {type: string}}
      responses:
        '200': {$ref: '#/components/responses/Accounts'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/accounts/{account}:
    parameters: [{$ref: '#/components/parameters/domain'}, {$ref: '#/components/parameters/account'}]
    get:
      operationId: getAccount
      summary: Read an account
      responses:
        '200': {$ref: '#/components/responses/Account'}
        default: {$ref: '#/components/responses/Problem'}
    put:
      operationId: putAccount
      summary: Create or change an account
      description: >-
        A field that is left out stays as it is, and null clears it. The exceptions come with a tier: it calls off a
        planned change unless tier_until is given too, and an account's own limits end with the tier that they were
        set on, at once or by next_tier, unless the same call gives them again.
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/AccountChange'}}}
      responses:
        '200': {$ref: '#/components/responses/Account'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteAccount
      summary: Delete an account and revoke its live keys
      responses:
        '200': {$ref: '#/components/responses/Account'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/accounts/{account}/keys:
    parameters: [{$ref: '#/components/parameters/domain'}, {$ref: '#/components/parameters/account'}]
    get:
      operationId: listKeys
      summary: List an account's keys
      parameters:
        - $ref: '#/components/parameters/search'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/limit'
      responses:
        '200': {$ref: '#/components/responses/Keys'}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: addKey
      summary: Generate a key, or import one
      description: Only this answer holds a generated key.
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/NewKey'}}}
      responses:
        '201': {$ref: '#/components/responses/Key'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/keys/{id}:
    parameters: [{$ref: '#/components/parameters/domain'}, {$ref: '#/components/parameters/id'}]
    get:
      operationId: getKey
      summary: Find a key by its id
      responses:
        '200': {$ref: '#/components/responses/Key'}
        default: {$ref: '#/components/responses/Problem'}
    patch:
      operationId: changeKey
      summary: Set when a key expires
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/KeyChange'}}}
      responses:
        '200': {$ref: '#/components/responses/Key'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: revokeKey
      summary: Revoke a key for good
      responses:
        '200': {$ref: '#/components/responses/Key'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/accounts/{account}/usage:
    parameters: [{$ref: '#/components/parameters/domain'}, {$ref: '#/components/parameters/account'}]
    get:
      operationId: getAccountUsage
      summary: Read an account's usage
      responses:
        '200': {$ref: '#/components/responses/Usage'}
        default: {$ref: '#/components/responses/Problem'}
    put:
      operationId: setAccountUsage
      summary: Set or reset an account's usage
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/UsageChange'}}}
      responses:
        '200': {$ref: '#/components/responses/Usage'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/usage:
    parameters: [{$ref: '#/components/parameters/domain'}]
    post:
      operationId: getDescriptorUsage
      summary: Read a descriptor's usage
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Descriptor'}}}
      responses:
        '200': {$ref: '#/components/responses/Usage'}
        default: {$ref: '#/components/responses/Problem'}
    put:
      operationId: setDescriptorUsage
      summary: Set or reset a descriptor's usage
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/DescriptorUsageChange'}}}
      responses:
        '200': {$ref: '#/components/responses/Usage'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/rules:
    parameters: [{$ref: '#/components/parameters/domain'}]
    get:
      operationId: listRules
      summary: List the rules in the order written, parents first
      description: The search matches a rule's key, label, position and limit names, and keeps the rules above and below it.
      parameters:
        - $ref: '#/components/parameters/search'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/limit'
      responses:
        '200': {$ref: '#/components/responses/Rules'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/explain:
    parameters: [{$ref: '#/components/parameters/domain'}]
    post:
      operationId: explain
      summary: Show what a request's descriptors reach, live data included
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Question'}}}
      responses:
        '200': {$ref: '#/components/responses/Explanations'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/tiers:
    parameters: [{$ref: '#/components/parameters/domain'}]
    get:
      operationId: listTiers
      summary: List the tiers, as in the rules and as overridden
      responses:
        '200': {$ref: '#/components/responses/Tiers'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/tiers/{tier}/override:
    parameters: [{$ref: '#/components/parameters/domain'}, {$ref: '#/components/parameters/tier'}]
    put:
      operationId: overrideTier
      summary: Override a tier's limits
      description: Give all of the tier's limits. The override keeps only what differs from the rule file, so the rest follows the file.
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/TierOverride'}}}
      responses:
        '200': {$ref: '#/components/responses/Tier'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: revertTier
      summary: Go back to the rule file
      responses:
        '200': {$ref: '#/components/responses/Tier'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/ranges:
    parameters: [{$ref: '#/components/parameters/domain'}]
    get:
      operationId: listRanges
      summary: List the live ranges
      description: The search matches part of a range or a note, or an address within a range.
      parameters:
        - $ref: '#/components/parameters/search'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/limit'
      responses:
        '200': {$ref: '#/components/responses/Ranges'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/ranges/{cidr}:
    parameters: [{$ref: '#/components/parameters/domain'}, {$ref: '#/components/parameters/cidr'}]
    put:
      operationId: putRange
      summary: Allow or deny a range
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/RangeChange'}}}
      responses:
        '200': {$ref: '#/components/responses/Range'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteRange
      summary: Remove a range
      responses:
        '200': {$ref: '#/components/responses/Range'}
        default: {$ref: '#/components/responses/Problem'}

  /audit:
    get:
      operationId: listEvents
      summary: List the latest 10,000 changes, newest first
      parameters:
        - $ref: '#/components/parameters/search'
        - $ref: '#/components/parameters/after'
        - $ref: '#/components/parameters/limit'
        - {name: domain, in: query, description: Only changes in this domain., schema: {type: string}}
        - {name: subject, in: query, description: 'Only changes to this account, tier, range or rule.', schema: {type: string}}
      responses:
        '200': {$ref: '#/components/responses/Events'}
        default: {$ref: '#/components/responses/Problem'}

  /domains/{domain}/import:
    parameters: [{$ref: '#/components/parameters/domain'}]
    post:
      operationId: import
      summary: Import accounts and keys from CSV, all or none
      description: What the file does not speak of stays as it is, a planned change of tier included.
      parameters:
        - {name: update, in: query, description: Let rows change what exists., schema: {type: boolean}}
        - {name: dry_run, in: query, description: Check the file and list its changes without making them., schema: {type: boolean}}
        - name: column
          in: query
          description: THEIRS=OURS reads a header of the file as one of our columns. THEIRS=ignore passes over it.
          schema: {type: array, items: {type: string}}
        - name: value
          in: query
          description: THEIRS=OURS reads a tier or a status of the file as one of ours.
          schema: {type: array, items: {type: string}}
        - {name: default_tier, in: query, description: The tier of a new account whose rows name none., schema: {type: string}}
        - {name: date_order, in: query, description: How to read a date such as 01/02/2030., schema: {type: string, enum: [dmy, mdy]}}
      requestBody:
        required: true
        content: {text/csv: {schema: {type: string}}}
      responses:
        '200': {$ref: '#/components/responses/ImportResult'}
        default: {$ref: '#/components/responses/Problem'}

  /export:
    get:
      operationId: export
      summary: Back up everything but usage
      responses:
        '200': {description: The backup., content: {application/x-ndjson: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Problem'}

  /restore:
    post:
      operationId: restore
      summary: Merge a backup in, all or none
      parameters:
        - {name: overwrite, in: query, description: 'Put back what has changed since. What was added or revoked since stays.', schema: {type: boolean}}
      requestBody:
        required: true
        content: {application/x-ndjson: {schema: {type: string}}}
      responses:
        '200': {$ref: '#/components/responses/RestoreResult'}
        default: {$ref: '#/components/responses/Problem'}

  /status:
    get:
      operationId: getStatus
      summary: Read how the answering replica, its store and its rules are doing
      responses:
        '200': {description: The status., content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}}
        default: {$ref: '#/components/responses/Problem'}

  /activity:
    get:
      operationId: getActivity
      summary: Read what the answering replica allowed and refused lately
      parameters:
        - {name: seconds, in: query, description: How far back to look., schema: {type: integer, minimum: 10, maximum: 3600, default: 300}}
      responses:
        '200': {description: The activity., content: {application/json: {schema: {$ref: '#/components/schemas/Activity'}}}}
        default: {$ref: '#/components/responses/Problem'}

  /openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: Read this file
      responses:
        '200': {description: This file., content: {application/yaml: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Problem'}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    domain: {name: domain, in: path, required: true, schema: {type: string}}
    account: {name: account, in: path, required: true, schema: {type: string, maxLength: 256}}
    id: {name: id, in: path, required: true, description: The first 16 hex digits of the key's SHA-256., schema: {type: string}}
    tier: {name: tier, in: path, required: true, schema: {type: string}}
    cidr: {name: cidr, in: path, required: true, description: An address or a range., schema: {type: string}}
    search: {name: search, in: query, description: Text to find in any letter case., schema: {type: string}}
    after: {name: after, in: query, description: The next of the page before., schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}

  responses:
    Problem:
      description: Why the call failed.
      content: {application/problem+json: {schema: {$ref: '#/components/schemas/Problem'}}}
    Account:
      description: The account.
      content: {application/json: {schema: {$ref: '#/components/schemas/Account'}}}
    Key:
      description: The key.
      content: {application/json: {schema: {$ref: '#/components/schemas/Key'}}}
    Usage:
      description: The usage.
      content: {application/json: {schema: {$ref: '#/components/schemas/Usage'}}}
    Tier:
      description: The tier.
      content: {application/json: {schema: {$ref: '#/components/schemas/Tier'}}}
    Range:
      description: The range.
      content: {application/json: {schema: {$ref: '#/components/schemas/Range'}}}
    ImportResult:
      description: What was imported.
      content: {application/json: {schema: {$ref: '#/components/schemas/ImportResult'}}}
    RestoreResult:
      description: What was restored.
      content: {application/json: {schema: {$ref: '#/components/schemas/RestoreResult'}}}
    Domains:
      description: A page of domains.
      content:
        application/json:
          schema:
            allOf:
              - $ref: '#/components/schemas/Page'
              - properties: {items: {type: array, items: {$ref: '#/components/schemas/Domain'}}}
    Accounts:
      description: A page of accounts.
      content:
        application/json:
          schema:
            allOf:
              - $ref: '#/components/schemas/Page'
              - properties: {items: {type: array, items: {$ref: '#/components/schemas/Account'}}}
    Keys:
      description: A page of keys.
      content:
        application/json:
          schema:
            allOf:
              - $ref: '#/components/schemas/Page'
              - properties: {items: {type: array, items: {$ref: '#/components/schemas/Key'}}}
    Tiers:
      description: A page of tiers.
      content:
        application/json:
          schema:
            allOf:
              - $ref: '#/components/schemas/Page'
              - properties: {items: {type: array, items: {$ref: '#/components/schemas/Tier'}}}
    Ranges:
      description: A page of ranges.
      content:
        application/json:
          schema:
            allOf:
              - $ref: '#/components/schemas/Page'
              - properties: {items: {type: array, items: {$ref: '#/components/schemas/Range'}}}
    Events:
      description: A page of events.
      content:
        application/json:
          schema:
            allOf:
              - $ref: '#/components/schemas/Page'
              - properties: {items: {type: array, items: {$ref: '#/components/schemas/Event'}}}
    Rules:
      description: A page of rules.
      content:
        application/json:
          schema:
            allOf:
              - $ref: '#/components/schemas/Page'
              - properties: {items: {type: array, items: {$ref: '#/components/schemas/Rule'}}}
    Explanations:
      description: A page of explanations.
      content:
        application/json:
          schema:
            allOf:
              - $ref: '#/components/schemas/Page'
              - properties: {items: {type: array, items: {$ref: '#/components/schemas/Explanation'}}}

  schemas:
    When:
      type: string
      nullable: true
      description: >-
        A date such as 2030-01-31, which is its first second in UTC, or a time such as 2030-01-31T12:00:00Z.
        Unix times and other common forms are read too, unless day and month could be confused.
    Limits:
      description: One limit or a list of them, as in a tier of a rule file.
      nullable: true
      oneOf: [{$ref: '#/components/schemas/Limit'}, {type: array, items: {$ref: '#/components/schemas/Limit'}}]
    Rate:
      description: A number a second, or text such as 6/minute. An answer has the number.
      oneOf: [{type: number}, {type: string}]
    Limit:
      type: object
      additionalProperties: false
      properties:
        name: {type: string}
        scope: {type: string}
        unlimited: {type: boolean}
        capacity: {type: integer, format: int64, maximum: 4294967295}
        refill_rate: {$ref: '#/components/schemas/Rate'}
        leak_rate: {$ref: '#/components/schemas/Rate'}
        max_delay: {type: string}
        algorithm: {type: string}
        requests_per_unit: {type: integer, format: int64, maximum: 1000000000000000}
        unit: {type: string}
        unit_multiplier: {type: integer}
        concurrent: {type: integer, format: int64, maximum: 1000000000}
        lease: {type: string}
        overdraft: {type: boolean}
        replaces: {type: array, items: {oneOf: [{type: string}, {type: object}]}}
    Page:
      type: object
      additionalProperties: false
      required: [items, total]
      properties:
        items: {type: array, items: {}}
        total: {type: integer, description: 'Matches on all pages.'}
        next: {type: string, description: 'Pass it as after for the next page.'}
    Problem:
      type: object
      additionalProperties: false
      required: [title, status, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        field: {type: string, description: 'The field, column or parameter at fault.'}
        rows: {type: array, items: {$ref: '#/components/schemas/BadRow'}}
    BadRow:
      type: object
      additionalProperties: false
      required: [line, message]
      properties:
        line: {type: integer}
        field: {type: string}
        message: {type: string}
    Domain:
      type: object
      additionalProperties: false
      required: [name, tiers, accounts, takes_keys]
      properties:
        name: {type: string}
        tiers: {type: array, items: {type: string}}
        accounts: {type: integer}
        takes_keys: {type: boolean, description: 'Whether any rule looks up API keys.'}
    Account:
      type: object
      additionalProperties: false
      required: [id, source, tier, billing_day, suspended]
      properties:
        id: {type: string}
        source: {type: string, enum: [live, rules]}
        tier: {type: string, description: 'The tier that it is on now.'}
        tier_until: {type: string, format: date-time}
        next_tier: {type: string}
        limits: {type: array, items: {$ref: '#/components/schemas/Limit'}}
        billing_day: {type: integer}
        suspended: {type: boolean}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
    AccountChange:
      type: object
      additionalProperties: false
      properties:
        tier: {type: string, description: 'Needed for a new account. Without tier_until, it calls off a planned change.'}
        tier_until: {$ref: '#/components/schemas/When'}
        next_tier: {type: string, nullable: true}
        limits: {$ref: '#/components/schemas/Limits'}
        billing_day: {type: integer, minimum: 1, maximum: 31, nullable: true}
        suspended: {type: boolean, nullable: true}
    Key:
      type: object
      additionalProperties: false
      required: [id, account, source, status]
      properties:
        id: {type: string}
        key: {type: string, description: 'The key itself, only when it was just generated.'}
        account: {type: string}
        source: {type: string, enum: [live, rules]}
        status: {type: string, enum: [active, expired, revoked]}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
        revoked_at: {type: string, format: date-time}
    NewKey:
      type: object
      additionalProperties: false
      properties:
        key: {type: string, description: 'A key that was issued elsewhere, of at least 16 characters and not masked.'}
        sha256: {type: string, description: 'The hash of such a key, in its place.'}
        expires_at: {$ref: '#/components/schemas/When'}
    KeyChange:
      type: object
      additionalProperties: false
      required: [expires_at]
      properties:
        expires_at: {$ref: '#/components/schemas/When'}
    Usage:
      type: object
      additionalProperties: false
      required: [limits]
      properties:
        outcome: {type: string, description: 'What a descriptor reached.'}
        rule: {type: string}
        account: {type: string}
        tier: {type: string}
        limits: {type: array, items: {$ref: '#/components/schemas/LimitUsage'}}
    LimitUsage:
      type: object
      additionalProperties: false
      required: [name, description, size, used, remaining]
      properties:
        name: {type: string}
        scope: {type: string}
        description: {type: string}
        unlimited: {type: boolean}
        shadow: {type: boolean}
        size: {type: integer, format: int64, description: 'Up to 10^15 for a window, and 4294967295 for a bucket.'}
        used: {type: integer, format: int64}
        remaining: {type: integer, format: int64}
        reset_at: {type: string, format: date-time}
    UsageChange:
      type: object
      additionalProperties: false
      required: [used]
      properties:
        limit: {type: string, description: 'The name of the limit. Without it, 0 resets all.'}
        used: {type: integer, format: int64, minimum: 0, maximum: 1000000000000000}
    DescriptorUsageChange:
      type: object
      additionalProperties: false
      required: [entries, used]
      properties:
        entries: {type: array, items: {$ref: '#/components/schemas/Entry'}}
        limit: {type: string, description: 'The name of the limit. Without it, 0 resets all.'}
        used: {type: integer, format: int64, minimum: 0, maximum: 1000000000000000}
    Entry:
      type: object
      additionalProperties: false
      required: [key]
      properties:
        key: {type: string}
        value: {type: string}
    Descriptor:
      type: object
      additionalProperties: false
      required: [entries]
      properties:
        entries: {type: array, items: {$ref: '#/components/schemas/Entry'}}
    Question:
      type: object
      additionalProperties: false
      required: [descriptors]
      properties:
        descriptors: {type: array, items: {$ref: '#/components/schemas/Descriptor'}}
    Explanation:
      type: object
      additionalProperties: false
      required: [outcome, why, steps, limits]
      properties:
        outcome: {type: string}
        why: {type: string}
        steps: {type: array, items: {$ref: '#/components/schemas/ExplainedStep'}}
        rule: {type: string}
        account: {type: string}
        tier: {type: string}
        limits: {type: array, items: {$ref: '#/components/schemas/ExplainedLimit'}}
    ExplainedStep:
      type: object
      additionalProperties: false
      required: [key, by, position]
      properties:
        key: {type: string}
        by: {type: string}
        position: {type: string}
    ExplainedLimit:
      type: object
      additionalProperties: false
      required: [name, description]
      properties:
        name: {type: string}
        description: {type: string}
        replaced: {type: boolean}
    Tier:
      type: object
      additionalProperties: false
      required: [name, limits, missing, accounts]
      properties:
        name: {type: string}
        limits: {type: array, items: {$ref: '#/components/schemas/Limit'}}
        file: {type: array, items: {$ref: '#/components/schemas/Limit'}}
        override: {type: array, items: {$ref: '#/components/schemas/Limit'}}
        overridden_at: {type: string, format: date-time}
        missing: {type: boolean, description: 'The rules of this replica lack the tier.'}
        accounts: {type: integer, description: 'Those that are on it or will move to it.'}
    TierOverride:
      type: object
      additionalProperties: false
      required: [limits]
      properties:
        limits: {$ref: '#/components/schemas/Limits'}
    Range:
      type: object
      additionalProperties: false
      required: [cidr, action]
      properties:
        cidr: {type: string}
        action: {type: string, enum: [allow, deny]}
        expires_at: {type: string, format: date-time}
        note: {type: string}
    RangeChange:
      type: object
      additionalProperties: false
      required: [action]
      properties:
        action: {type: string, enum: [allow, deny]}
        expires_at: {$ref: '#/components/schemas/When'}
        note: {type: string, maxLength: 256}
    Event:
      type: object
      additionalProperties: false
      required: [id, at, action]
      properties:
        id: {type: string}
        at: {type: string, format: date-time}
        action:
          type: string
          enum: [account.create, account.update, account.delete, key.create, key.update, key.revoke,
            tier.override, tier.revert, range.put, range.delete, usage.set, import, restore]
        domain: {type: string}
        subject: {type: string}
        before: {description: The thing as it was.}
        after: {description: The thing as it became.}
    ImportResult:
      type: object
      additionalProperties: false
      required: [rows, accounts_created, accounts_updated, keys_created, keys_updated]
      properties:
        rows: {type: integer}
        accounts_created: {type: integer}
        accounts_updated: {type: integer}
        keys_created: {type: integer}
        keys_updated: {type: integer}
        accounts_suspended: {type: integer, description: 'Of the accounts created or updated, those that are suspended.'}
        keys_inactive: {type: integer, description: 'Of the keys created or updated, those that are expired or revoked.'}
        planned_moves_kept: {type: integer, description: 'Accounts that changed tier and keep a planned change which the file does not speak of.'}
        ignored_columns: {type: array, items: {type: string}}
        changes: {type: array, description: 'Only in a dry run: every update, and the first 10,000 creations.', items: {$ref: '#/components/schemas/ImportChange'}}
        unlisted_changes: {type: integer, description: 'The creations that changes leaves out.'}
    ImportChange:
      type: object
      additionalProperties: false
      required: [line, action, account]
      properties:
        line: {type: integer}
        action: {type: string, enum: [account.create, account.update, key.create, key.update]}
        account: {type: string}
        key_id: {type: string}
        fields: {type: array, items: {$ref: '#/components/schemas/FieldChange'}}
    FieldChange:
      type: object
      additionalProperties: false
      required: [field]
      properties:
        field: {type: string}
        before: {type: string, description: 'Left out if there was no value.'}
        after: {type: string, description: 'Left out if there will be no value.'}
    RestoreResult:
      type: object
      additionalProperties: false
      required: [records, restored]
      properties:
        records: {type: integer}
        restored: {type: integer}
    Rule:
      type: object
      additionalProperties: false
      required: [depth, label, position, key, match, limits]
      properties:
        depth: {type: integer, description: '0 at the top. A rule belongs to the nearest shallower one before it.'}
        label: {type: string, description: 'What replies, logs and metrics call it.'}
        position: {type: string}
        key: {type: string}
        match: {type: string, enum: [any, value, wildcard, ranges]}
        value: {type: string, description: 'Only if the rule shows it in metrics, since it may be a secret.'}
        ranges: {type: integer}
        action: {type: string, enum: [allow, deny]}
        tier_from: {type: string, enum: [api_keys, descriptor]}
        default_tier: {type: string}
        scope: {type: string}
        shadow: {type: boolean}
        limits: {type: array, items: {$ref: '#/components/schemas/ExplainedLimit'}}
    Status:
      type: object
      additionalProperties: false
      required: [replica, started_at, shadow_mode, store, rules, accounts_current, may_write]
      properties:
        replica: {type: string, description: Its host name.}
        started_at: {type: string, format: date-time}
        shadow_mode: {type: boolean}
        accounts_current: {type: boolean, description: 'Whether the accounts are loaded and their changes arrive.'}
        may_write: {type: boolean, description: "Whether the caller's token is the admin token."}
        store:
          type: object
          additionalProperties: false
          required: [kind, healthy, on_failure, replicas]
          properties:
            kind: {type: string, enum: [memory, redis]}
            healthy: {type: boolean}
            error: {type: string}
            on_failure: {type: string, enum: [local, allow, deny]}
            replicas: {type: integer, description: 'How many were last seen to share the store.'}
        rules:
          type: object
          additionalProperties: false
          required: [version]
          properties:
            version: {type: string}
            loaded_at: {type: string, format: date-time}
            error: {type: string, description: 'Why the latest rules were refused, if they were.'}
    Activity:
      type: object
      additionalProperties: false
      required: [since, requests, rates, accounts, rules, inexact]
      properties:
        since: {type: string, format: date-time, description: 'Up to ten seconds before the span asked for, or when the replica started.'}
        requests: {$ref: '#/components/schemas/Requests'}
        rates: {type: array, description: 'Requests a second, oldest first.', items: {$ref: '#/components/schemas/Requests'}}
        accounts: {type: array, maxItems: 10, items: {$ref: '#/components/schemas/Refusals'}}
        rules: {type: array, maxItems: 10, items: {$ref: '#/components/schemas/Refusals'}}
        inexact: {type: boolean, description: 'Set if over 128 accounts or rules had refusals in ten seconds. Their counts may then be too low.'}
    Requests:
      type: object
      additionalProperties: false
      required: [allowed, refused, would_refuse]
      properties:
        at: {type: string, format: date-time, description: 'For a rate, the end of its step.'}
        allowed: {type: number}
        refused: {type: number}
        would_refuse: {type: number, description: 'Let by only because of shadow mode, or a rule in it.'}
    Refusals:
      type: object
      additionalProperties: false
      required: [domain, rule, result, count]
      properties:
        account: {type: string}
        domain: {type: string}
        rule: {type: string}
        tier: {type: string}
        result: {type: string, description: 'over_limit, or another reason for refusing.'}
        shadow: {type: boolean, description: 'Set if the requests went ahead all the same.'}
        count: {type: integer}
