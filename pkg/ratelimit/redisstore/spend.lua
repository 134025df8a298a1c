-- Decides a batch of requests, in order, each all or nothing.
--
-- KEYS     every key that the batch touches, once
-- ARGV[1]  the batch, as batch.go packs it
-- ARGV[2]  for tests only: the time
--
-- It returns the time and the values that it found. From those Go works out
-- every result, so this file only refills, compares and writes. It mirrors
-- usage.go and step.go, whose names and units it shares.

local read, pack, format, call = struct.unpack, struct.pack, string.format, redis.call
local floor, min, KEYS = math.floor, math.min, KEYS

local ONE, DAY = 1e6, 86400e6
local MAX_AMOUNT, HORIZON = 4503599627e6, 36500 * DAY
local FIXED_WINDOW, SLIDING_WINDOW = 2, 3
local SPEND, REFUND, SET = 0, 1, 2
local ALWAYS_OVERDRAW, OVERDRAW_UNLESS_BLOCKED = 1, 2

local now = tonumber(ARGV[2])
if not now then
  local time = call('TIME')
  now = time[1] * 1e6 + time[2]
end

-- The start of the nth month after January 1970. Years begin in March here,
-- which puts the leap day last.
local function month_start(n)
  local year, month = 1970 + floor((n - 2) / 12), (n - 2) % 12
  local leap_days = floor(year / 4) - floor(year / 100) + floor(year / 400)
  return (365 * year + leap_days + floor((153 * month + 2) / 5) - 719468) * DAY
end

-- The previous window's start, then this window's start and end.
local function around(months, length, origin)
  if months == 0 then
    local start = now - math.fmod(now - origin, length)
    return start - length, start, start + length
  end
  local function turn(n)
    return min(month_start(n) + origin, month_start(n + 1) - DAY)
  end
  local first = (floor(now / (30.4 * DAY) / months) + 1) * months
  while turn(first) > now do
    first = first - months
  end
  return turn(first - months), turn(first), turn(first + months)
end

-- Terms are all of a charge but its key. Most charges of a batch share theirs.
local batch, terms = ARGV[1], {}
local term_count, position = read('>I2', batch)
for i = 1, term_count do
  local algorithm, op, overdraft, shadow, pool, months
  local capacity, rate, length, origin, linger, amount, ceiling, receipt_at
  algorithm, op, overdraft, shadow, pool, months, capacity, rate, length, origin, linger, amount, ceiling, receipt_at,
    position = read('>BBBBI2I2dddddddd', batch, position)
  local t = {
    op = op, overdraft = overdraft, shadow = shadow == 1, pool = pool, capacity = capacity,
    amount = amount, ceiling = ceiling, receipt_at = receipt_at, rate = algorithm < FIXED_WINDOW and rate,
  }
  if not t.rate then
    t.previous_start, t.start, t.finish = around(months, length, origin)
    t.sliding, t.linger = algorithm == SLIDING_WINDOW, linger
  end
  terms[i] = t
end

local found = call('MGET', unpack(KEYS))
-- Copies are the quickest way to tables of the right size.
local useds, extras, ats, written = { unpack(found) }, { unpack(found) }, { unpack(found) }, { unpack(found) }
for k = 1, #found do
  local value, used, extra, at = found[k], 0, 0, 0
  if value and #value == 12 then
    at, used = read('>I7I5', value)
  elseif value and #value == 21 then
    at, used, extra = read('>I7I7I7', value)
  end
  useds[k], extras[k], ats[k], written[k] = used, extra, at, false
end

-- Key k as it stands now: its level, then what to store. For a bucket, that
-- is the level again.
local function advance(k, t)
  local used, extra, at = useds[k], extras[k], ats[k]
  if t.rate then
    local level = (used < t.capacity and used or t.capacity) + extra
    if now > at and level > 0 then
      level = level - floor((now - at) * t.rate)
      if level < 0 then level = 0 end
    end
    return level, level, 0, now
  end
  if at <= t.start then
    used, extra = 0, t.sliding and at > t.previous_start and used or 0
  end
  if at < t.finish then at = t.finish end
  if extra == 0 then
    return used, used, 0, at
  end
  local share = min(1, (at - now) / (t.finish - t.start))
  return used + floor(extra / ONE * share + 0.5) * ONE, used, extra, at
end

local function store(k, t, used, extra, at)
  if used < 0 then used = 0 elseif used > MAX_AMOUNT then used = MAX_AMOUNT end
  if t.rate and used > t.capacity then
    used, extra = t.capacity, used - t.capacity
  end
  useds[k], extras[k], ats[k], written[k] = used, extra, at, t
end

local function adjust(k, t)
  local _, used, extra, at = advance(k, t)
  if t.op == REFUND then
    used = used - t.amount
  elseif t.op == SET then
    used, extra = t.amount, 0
  elseif t.rate then -- an undo, whose ceiling is the level on its receipt
    local left = t.ceiling - floor(math.max(0, now - t.receipt_at) * t.rate)
    used = used - min(math.max(left, 0), t.amount)
  elseif at == t.receipt_at then
    used = used - t.amount
  end
  store(k, t, used, extra, at)
end

-- What decide knows of the request at hand. Making tables anew for each request
-- would cost more than all the arithmetic.
local keys, charges, fits, asked, asked_in = {}, {}, {}, {}, {}
local no_pools = {}

local function decide(count)
  local admitted, blocked, pool_fits, pool_empty = true, false, no_pools, no_pools
  local request = position
  for i = 1, count do
    local k, term
    k, term, position = read('>HH', batch, position)
    local t = terms[term]
    keys[i], charges[i] = k, t
    if t.op == SPEND then
      local level, earlier = advance(k, t), asked_in[k] == request and asked[k] or 0
      local fit, empty = level + earlier <= t.ceiling, level > t.capacity - ONE
      fits[i], asked[k], asked_in[k] = fit, earlier + t.amount, request
      if t.pool > 0 then
        if pool_fits == no_pools then pool_fits, pool_empty = {}, {} end
        pool_fits[t.pool], pool_empty[t.pool] = fit and pool_fits[t.pool] ~= false, empty or pool_empty[t.pool]
      elseif not t.shadow then
        admitted, blocked = admitted and fit, blocked or empty
      end
    else
      adjust(k, t)
    end
  end

  if pool_fits ~= no_pools then
    local any_fits, all_empty = false, true
    for pool, fit in pairs(pool_fits) do
      any_fits, all_empty = any_fits or fit, all_empty and pool_empty[pool]
    end
    admitted, blocked = admitted and any_fits, blocked or all_empty
  end

  for i = 1, count do
    local k, t = keys[i], charges[i]
    if t.op == SPEND and t.amount > 0 and (admitted and fits[i] and pool_fits[t.pool] ~= false
        or t.overdraft == ALWAYS_OVERDRAW or t.overdraft == OVERDRAW_UNLESS_BLOCKED and not blocked) then
      local _, used, extra, at = advance(k, t)
      store(k, t, used + t.amount, extra, at)
    end
  end
end

while position <= #batch do
  local count, k, term, after = read('>HHH', batch, position)
  local t = terms[term]
  if count == 1 and t.op == SPEND and t.overdraft == 0 then
    -- The commonest request has nothing to weigh up.
    local level, used, extra, at = advance(k, t)
    if level <= t.ceiling and t.amount > 0 then
      store(k, t, used + t.amount, extra, at)
    end
    position = after
  else
    position = position + 2
    decide(count)
  end
end

-- Writes come last: a script has no rollback, and Redis checks for free memory
-- and for being a replica at the first of them.
for k = 1, #written do
  local t = written[k]
  if t then
    local used, extra, at, fresh_at = useds[k], extras[k], ats[k], now
    if used + extra > 0 then
      fresh_at = t.rate and now + floor(min((used + extra) / t.rate, HORIZON)) or at + t.linger
    end
    -- Twelve bytes is the most that Redis keeps in its smallest string object.
    local value = extra == 0 and used < 2 ^ 40 and pack('>I7I5', at, used) or pack('>I7I7I7', at, used, extra)
    call('SET', KEYS[k], value, 'PXAT', format('%d', (fresh_at - fresh_at % 1000) / 1000 + 1))
  end
end

return { now, found }
