-- Deciding the batch, as in step.go and request.go. In this file p is a charge's params.

local SLIDING_WINDOW, CONCURRENT = 3, 4
local SPEND, REFUND, SET, RESTORE, RAISE = 0, 1, 2, 4, 5
local ALWAYS_OVERDRAW, OVERDRAW_UNLESS_BLOCKED = 1, 2

local group_count, params_count
group_count, params_count, position = read('>HH', batch, spend_position)

local groups = {}
for i = 1, group_count do
  local header, former
  header, former, position = read('>Hc0B', batch, position)
  groups[i] = read_group(header, former == 1)
end

-- Params are all of a charge but its key. Most charges of a batch share theirs.
-- For a bucket, index is where its level is in a usage. For any other, group is false.
-- For leases and marks, kind holds the functions of their file.
local all_params, leases, marks = {}, nil, nil
for i = 1, params_count do
  local op, overdraft, shadow, place, pool, group, amount, ceiling, empty_above, spent_at
  op, overdraft, shadow, place, pool, group, amount, ceiling, empty_above, spent_at, position =
    read('>BBBBHHdddd', batch, position)
  local p = {
    op = op, overdraft = overdraft, shadow = shadow == 1, pool = pool, group = groups[group] or false, index = place + 2,
    amount = amount, ceiling = ceiling, empty_above = empty_above, spent_at = spent_at,
  }
  local algorithm = group == 0 and string.byte(batch, position)
  if algorithm == CONCURRENT then
    leases = leases or make_leases()
    p.kind, position = leases, leases.read_params(p, position + 1)
  elseif algorithm and algorithm > CONCURRENT then
    marks = marks or make_marks()
    p.kind, position = marks, marks.read_params(p, position + 1)
  elseif algorithm then
    local months, length, origin, former_start, former_end, has_carry
    months, length, origin, p.retention, former_start, former_end, has_carry, position = read('>HdddddB', batch, position + 1)
    p.previous_start, p.start, p.finish = window_at(months, length, origin)
    -- As in WindowAt, the window that holds former_start begins there.
    if p.start < former_start and former_start <= now then
      p.previous_start, p.start = p.start, former_start
    elseif p.previous_start < former_start and former_start < p.start then
      p.previous_start = former_start
    end
    p.sliding, p.fresh_until = algorithm == SLIDING_WINDOW, now < former_end and former_end or p.finish
    if has_carry == 1 then
      local since, least, above, most
      since, least, above, most, position = read('>dddd', batch, position)
      p.carry = { applies = since > 0 and p.start >= since, least = least, above = above, most = most }
    end
  end
  all_params[i] = p
end

-- For each key: its stored value, its decoded usage, the params for which that was
-- last prepared, and whether it has changed. Copying is the quickest way to make
-- tables of the right size.
local found = load_values()
local usages, prepared_for, changed = { unpack(found) }, { unpack(found) }, { unpack(found) }
for key_number = 1, key_count do
  prepared_for[key_number], changed[key_number] = false, false
end

-- Returns a key's usage, ready for a charge with the params p.
local function prepare(key_number, p)
  local before, group = prepared_for[key_number], p.group
  -- A former group is matched anew each time: once the usage is unused, its own terms apply.
  if before and before.group == group and not (group and group.former) then
    return usages[key_number]
  end
  if group then
    local value = before and encode_buckets(usages[key_number], before.group) or found[key_number]
    local rewritten
    usages[key_number], rewritten = decode_buckets(value, group)
    changed[key_number] = changed[key_number] or rewritten
  else
    usages[key_number] = (p.kind and p.kind.decode or decode_count)(found[key_number])
  end
  prepared_for[key_number] = p
  return usages[key_number]
end

local function level_of(usage, p)
  return p.group and usage[p.index] or (p.kind and p.kind.level or count_level)(usage, p)
end

-- Adds amount to a prepared usage or, if replace is set, puts it in its place.
local function change(key_number, usage, p, amount, replace)
  prepared_for[key_number], changed[key_number] = p, true
  if not p.group then
    local change_usage = p.kind and p.kind.change or change_count
    change_usage(usage, p, amount, replace)
  elseif replace then
    usage[p.index] = amount
    if usage.all then usage.all[p.index - 1].excess = 0 end
  else
    usage[p.index] = clamp(usage[p.index] + amount)
  end
end

-- Returns how much of the cost that p undoes has not been given back already. The
-- ceiling of an undo is the level that the cost left.
local function still_counted(p)
  if p.group then
    return min(drain(p.ceiling, p.group[p.index], now - p.spent_at), p.amount)
  end
  return (p.kind or p.spent_at >= p.start) and p.amount or 0
end

-- Carries out any operation but a spend.
local function adjust(key_number, p)
  if p.op == SET then
    change(key_number, prepare(key_number, p), p, p.amount, true)
  elseif p.op == RESTORE then
    change(key_number, prepare(key_number, p), p, p.amount)
  elseif p.op == RAISE then
    local count = prepare(key_number, p)
    local missing = p.amount - advance(count, p)
    if missing > 0 and p.spent_at >= p.start then change(key_number, count, p, missing) end
  else
    change(key_number, prepare(key_number, p), p, p.op == REFUND and -p.amount or -still_counted(p))
  end
end

-- The tables that decide works in. Making them anew for each request would cost more
-- than all the arithmetic. keys, charges and fits have an item for each charge. requested
-- is the sum of a request's charges of each limit, and requested_in says which request that is.
local keys, charges, fits, requested, requested_in = {}, {}, {}, {}, {}
local no_pools = {}

-- Reads the next request, which has count charges, and spends all of them or none.
local function decide(count)
  local admitted, blocked, pool_fits, pool_empty = true, false, no_pools, no_pools
  local request = position -- no other request has the same

  -- See which charges fit.
  for i = 1, count do
    local key_number, params_number
    key_number, params_number, position = read('>HH', batch, position)
    local p = all_params[params_number]
    keys[i], charges[i] = key_number, p
    if p.op == SPEND then
      local level = level_of(prepare(key_number, p), p)
      local limit = key_number + (p.index - 2) * key_count -- one number for the key and the place
      local earlier = requested_in[limit] == request and requested[limit] or 0
      local fit, empty = level + earlier <= p.ceiling, level > p.empty_above
      fits[i] = fit
      requested[limit], requested_in[limit] = earlier + p.amount, request
      if p.pool > 0 then
        if pool_fits == no_pools then pool_fits, pool_empty = {}, {} end
        pool_fits[p.pool] = fit and pool_fits[p.pool] ~= false
        pool_empty[p.pool] = empty or pool_empty[p.pool]
      elseif not p.shadow then
        admitted, blocked = admitted and fit, blocked or empty
      end
    else
      adjust(key_number, p)
    end
  end

  -- If it has pools, one of them must have room.
  if pool_fits ~= no_pools then
    local any_fits, all_empty = false, true
    for pool, fit in pairs(pool_fits) do
      any_fits, all_empty = any_fits or fit, all_empty and pool_empty[pool]
    end
    admitted, blocked = admitted and any_fits, blocked or all_empty
  end

  -- Spend the charges that the request owes.
  for i = 1, count do
    local key_number, p = keys[i], charges[i]
    local has_room = admitted and fits[i] and pool_fits[p.pool] ~= false
    local overdraws = p.overdraft == ALWAYS_OVERDRAW or p.overdraft == OVERDRAW_UNLESS_BLOCKED and not blocked
    if p.op == SPEND and p.amount > 0 and (has_room or overdraws) then
      change(key_number, prepare(key_number, p), p, p.amount)
    end
  end
end

while position <= #batch do
  local count, key_number, params_number, after_first_charge = read('>HHH', batch, position)
  local p = all_params[params_number]
  if count == 1 and p.op == SPEND and p.overdraft == 0 then
    -- The commonest request is one ordinary charge, which needs none of what decide does.
    local usage = prepare(key_number, p)
    if level_of(usage, p) <= p.ceiling and p.amount > 0 then
      change(key_number, usage, p, p.amount)
    end
    position = after_first_charge
  else
    position = position + 2
    decide(count)
  end
end

-- Writes come last: a script has no rollback, and Redis checks for free memory
-- and for being a replica at the first of them.
for key_number = 1, key_count do
  if changed[key_number] then
    local p = prepared_for[key_number]
    local encode = p.group and encode_buckets or p.kind and p.kind.encode or encode_count
    local value, expiry = encode(usages[key_number], p.group or p)
    -- Two milliseconds more cover the rounding of both clocks.
    save_value(key_number, value, format('%d', floor((expiry - redis_time) / 1000) + 2))
  end
end

found[key_count + 1] = pack('>d', now)
return found
