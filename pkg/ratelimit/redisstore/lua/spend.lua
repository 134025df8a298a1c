-- Deciding the batch, as in step.go and request.go. In this file p is a charge's params.

local SLIDING_WINDOW, CONCURRENT, QUOTA = 3, 4, 255
local SPEND, REFUND, SET, ADD_LEASES = 0, 1, 2, 4
local ALWAYS_OVERDRAW, OVERDRAW_UNLESS_BLOCKED = 1, 2
local CHARGE_BYTES = 6

-- is_done says which keys the fast path has decided: those whose set has none of slow_keys.
local is_done = {}
if slow_keys then
  local sets, is_slow_set = { read('>' .. string.rep('H', key_count), batch, position) }, {}
  for _, key_number in ipairs(slow_keys) do
    is_slow_set[sets[key_number]] = true
  end
  for key_number = 1, key_count do
    is_done[key_number] = not is_slow_set[sets[key_number]]
    if not is_done[key_number] then new_values[key_number], ttls[key_number] = false, false end
  end
else
  values, new_values, ttls = command('MGET', unpack(KEYS)), {}, {}
end

local group_count, params_length, usage_count
group_count, params_length, usage_count, position = read('>HI4H', batch, spend_position)

-- For each usage: the number of its key, and its name there. With no shared key, usages are numbered as keys are.
local key_numbers, names = {}, {}
for i = 1, usage_count do
  key_numbers[i], names[i], position = read('>HI5', batch, position)
end
local has_shared_keys = usage_count > 0
usage_count = has_shared_keys and usage_count or key_count

local groups = {}
for i = 1, group_count do
  local header, former
  header, former, position = read('>Hc0B', batch, position)
  groups[i] = read_group(header, former == 1)
end

-- Params are all of a charge but its usage. Most charges of a batch share theirs, so all_params keeps them by their offset.
-- For a bucket, index is where its level is in a usage. For any other, group is false.
-- For quotas and leases, kind holds the functions of their file.
local all_params, quotas, leases = {}, nil, nil
local params_position = position
position = position + params_length

-- A quota's params are many, and serve one charge. So all_params has none, and each place in a request has one table for those of all requests.
local quota_params = {}

-- Reads the params at an offset, for the charge at a place in its request. It returns nil if now is outside their windows.
local function read_params(offset, place)
  local op, overdraft, shadow, bucket, pool, group, amount, ceiling, empty_above, spent_at, at =
    read('>BBBBHHdddd', batch, params_position + offset)
  local algorithm = group == 0 and byte(batch, at)
  local p = algorithm == QUOTA and quota_params[place]
  if p then
    p.op, p.overdraft, p.shadow, p.pool = op, overdraft, shadow == 1, pool
    p.amount, p.ceiling, p.empty_above, p.spent_at = amount, ceiling, empty_above, spent_at
    p.start = false
  else
    p = {
      op = op, overdraft = overdraft, shadow = shadow == 1, pool = pool, group = groups[group] or false, index = bucket + 2,
      amount = amount, ceiling = ceiling, empty_above = empty_above, spent_at = spent_at,
    }
  end

  if algorithm == CONCURRENT then
    leases = leases or make_leases()
    p.kind = leases
    leases.read_params(p, at + 1)
  elseif algorithm then
    p.sliding, at = algorithm == SLIDING_WINDOW, read_window(p, at + 1)
    if not p.start then
      return nil
    elseif algorithm == QUOTA then
      leases = leases or make_leases()
      quotas = quotas or make_quotas(leases)
      p.kind, quota_params[place] = quotas, p
      quotas.read_params(p, at)
      return p
    end
  end
  all_params[offset] = p
  return p
end

-- For each usage: its stored form, its decoded form, the params for which that was
-- last prepared, and whether it has changed. Copying is the quickest way to make
-- tables of the right size.
local found = values
if has_shared_keys then
  found = {}
  for i = 1, usage_count do
    found[i] = not is_done[key_numbers[i]] and usage_in(values[key_numbers[i]], names[i])
  end
end
local usages, prepared_for, changed = { unpack(found) }, { unpack(found) }, { unpack(found) }
for i = 1, usage_count do
  prepared_for[i], changed[i] = false, false
end

-- Returns a usage, ready for a charge with the params p.
local function prepare(usage_number, p)
  local before, group = prepared_for[usage_number], p.group
  -- A former group is matched anew each time: once the usage is unused, its own shapes apply.
  if before and before.group == group and not (group and group.former) then
    return usages[usage_number]
  end
  if group then
    local value = before and encode_buckets(usages[usage_number], before.group) or found[usage_number]
    local rewritten
    usages[usage_number], rewritten = decode_buckets(value, group)
    changed[usage_number] = changed[usage_number] or rewritten
  else
    usages[usage_number] = (p.kind and p.kind.decode or decode_count)(found[usage_number])
  end
  prepared_for[usage_number] = p
  return usages[usage_number]
end

-- Brings a quota up to the floor that its charge has.
local function raise(usage_number, p)
  changed[usage_number] = quotas.raise(prepare(usage_number, p), p) or changed[usage_number]
end

local function level_of(usage, p)
  return p.group and usage[p.index] or (p.kind and p.kind.level or count_level)(usage, p)
end

-- Adds amount to a prepared usage or, if replace is set, puts it in its place.
local function change(usage_number, usage, p, amount, replace)
  prepared_for[usage_number], changed[usage_number] = p, true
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
local function adjust(usage_number, p)
  if p.op == SET then
    change(usage_number, prepare(usage_number, p), p, p.amount, true)
  elseif p.op == ADD_LEASES then
    change(usage_number, prepare(usage_number, p), p, p.amount)
  else
    change(usage_number, prepare(usage_number, p), p, p.op == REFUND and -p.amount or -still_counted(p))
  end
end

-- The tables that decide works in. Making them anew for each request would cost more
-- than all the arithmetic. usage_numbers, charges and fits have an item for each charge. requested
-- is the sum of a request's charges of each limit, and requested_in says which request that is.
local usage_numbers, charges, fits, requested, requested_in = {}, {}, {}, {}, {}
local no_pools = {}

-- Reads the next request, which has count charges, and spends all of them or none.
-- It returns false if now is outside the windows of any.
local function decide(count)
  local admitted, blocked, pool_fits, pool_empty = true, false, no_pools, no_pools
  local request = position -- no other request has the same

  -- See which charges fit.
  for i = 1, count do
    local usage_number, params_offset
    usage_number, params_offset, position = read('>HI4', batch, position)
    local p = all_params[params_offset] or read_params(params_offset, i)
    if not p then return false end
    usage_numbers[i], charges[i] = usage_number, p
    if p.floor_at then raise(usage_number, p) end
    if p.op == SPEND then
      -- Nothing depends on the level of a cost that was already incurred.
      local is_incurred = p.shadow and p.overdraft == ALWAYS_OVERDRAW and p.pool == 0
      local usage = prepare(usage_number, p)
      local level = is_incurred and 0 or level_of(usage, p)
      local limit = usage_number + (p.index - 2) * usage_count -- one number for the usage and the place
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
      adjust(usage_number, p)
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
    local usage_number, p = usage_numbers[i], charges[i]
    local has_room = admitted and fits[i] and pool_fits[p.pool] ~= false
    local overdraws = p.overdraft == ALWAYS_OVERDRAW or p.overdraft == OVERDRAW_UNLESS_BLOCKED and not blocked
    if p.op == SPEND and p.amount > 0 and (has_room or overdraws) then
      change(usage_number, prepare(usage_number, p), p, p.amount)
    end
  end
  return true
end

while position <= #batch do
  local count, usage_number, params_offset, after_first_charge = read('>HHI4', batch, position)
  local p = all_params[params_offset]
  if is_done[key_numbers[usage_number] or usage_number] then
    position = after_first_charge + (count - 1) * CHARGE_BYTES
  elseif count == 1 and p and p.op == SPEND and p.overdraft == 0 then
    -- The commonest request is one ordinary charge, which needs none of what decide does.
    local usage = prepare(usage_number, p)
    if level_of(usage, p) <= p.ceiling and p.amount > 0 then
      change(usage_number, usage, p, p.amount)
    end
    position = after_first_charge
  else
    position = position + 2
    if not decide(count) then
      return redis.error_reply(format('CLOCK %d', now))
    end
  end
end

-- Writes come last: a script has no rollback, and Redis checks for free memory
-- and for being a replica at the first of them.
local expiries = {}
for i = 1, usage_count do
  if changed[i] then
    local p, key_number = prepared_for[i], key_numbers[i] or i
    local encode = p.group and encode_buckets or p.kind and p.kind.encode or encode_count
    new_values[key_number], expiries[key_number] =
      with_usage(new_values[key_number] or values[key_number], names[i] or 0, encode(usages[i], p.group or p))
  end
end
for key_number = 1, key_count do
  -- Two milliseconds more cover the rounding of both clocks.
  local ttl = expiries[key_number] and format('%d', floor((expiries[key_number] - redis_time) / 1000) + 2) or ttls[key_number]
  if ttl then
    command('SET', KEYS[key_number], new_values[key_number], 'PX', ttl)
  elseif new_values[key_number] then
    command('SET', KEYS[key_number], new_values[key_number], 'KEEPTTL')
  end
end
values[key_count + 1] = pack('>d', now)
return values
