-- Deciding the batch, as in step.go.

local SLIDING_WINDOW = 3
local SPEND, REFUND, SET = 0, 1, 2
local ALWAYS_OVERDRAW, OVERDRAW_UNLESS_BLOCKED = 1, 2

local group_count, term_count
group_count, term_count, position = read('>HH', batch, after_plain)

local groups = {}
for i = 1, group_count do
  local header
  header, position = read('>Hc0', batch, position)
  groups[i] = read_group(header)
end

-- Terms are all of a charge but its key. Most charges of a batch share theirs.
local terms = {}
for i = 1, term_count do
  local op, overdraft, shadow, place, pool, group, amount, ceiling, empty_above, spent_at
  op, overdraft, shadow, place, pool, group, amount, ceiling, empty_above, spent_at, position =
    read('>BBBBHHdddd', batch, position)
  local t = {
    op = op, overdraft = overdraft, shadow = shadow == 1, pool = pool, group = groups[group] or false, index = place + 2,
    amount = amount, ceiling = ceiling, empty_above = empty_above, spent_at = spent_at,
  }
  if group == 0 then
    local algorithm, months, length, origin, former_end
    algorithm, months, length, origin, t.linger, former_end, position = read('>BHdddd', batch, position)
    t.previous_start, t.start, t.finish = around(months, length, origin)
    t.sliding, t.fresh_until = algorithm == SLIDING_WINDOW, now < former_end and former_end or t.finish
  end
  terms[i] = t
end

-- For each key: its value, its usage, the terms under which that was last
-- opened, and whether it has changed. Copies are the quickest way to tables of
-- the right size.
local found = load_values()
local usages, opened, changed = { unpack(found) }, { unpack(found) }, { unpack(found) }
for k = 1, key_count do
  opened[k], changed[k] = false, false
end

-- Returns the usage of key k, ready for a charge with the terms t.
local function open(k, t)
  local before, group = opened[k], t.group
  if before and before.group == group then
    return usages[k]
  end
  if group then
    local rewritten
    usages[k], rewritten = decode_buckets(before and encode_buckets(usages[k], before.group) or found[k], group)
    changed[k] = changed[k] or rewritten
  else
    usages[k] = decode_count(found[k])
  end
  opened[k] = t
  return usages[k]
end

local function level_of(usage, t)
  return t.group and usage[t.index] or count_level(usage, t)
end

-- Adds amount to an open usage or, if replace is set, puts it in its place.
local function change(k, usage, t, amount, replace)
  opened[k], changed[k] = t, true
  if not t.group then
    change_count(usage, t, amount, replace)
  elseif replace then
    usage[t.index] = amount
    if usage.all then usage.all[t.index - 1].excess = 0 end
  else
    usage[t.index] = clamp(usage[t.index] + amount)
  end
end

-- How much of the cost that t undoes has not been given back already. The
-- ceiling of an undo is the level that the cost left.
local function still_counted(t)
  if t.group then
    return min(drain(t.ceiling, t.group[t.index], now - t.spent_at), t.amount)
  end
  return t.spent_at >= t.start and t.amount or 0
end

local function adjust(k, t)
  if t.op == SET then
    change(k, open(k, t), t, t.amount, true)
  else
    change(k, open(k, t), t, t.op == REFUND and -t.amount or -still_counted(t))
  end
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
      local level, limit = level_of(open(k, t), t), k + (t.index - 2) * key_count
      local earlier = asked_in[limit] == request and asked[limit] or 0
      local fit, empty = level + earlier <= t.ceiling, level > t.empty_above
      fits[i], asked[limit], asked_in[limit] = fit, earlier + t.amount, request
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
    local has_room = admitted and fits[i] and pool_fits[t.pool] ~= false
    local overdraws = t.overdraft == ALWAYS_OVERDRAW or t.overdraft == OVERDRAW_UNLESS_BLOCKED and not blocked
    if t.op == SPEND and t.amount > 0 and (has_room or overdraws) then
      change(k, open(k, t), t, t.amount)
    end
  end
end

while position <= #batch do
  local count, k, term, after = read('>HHH', batch, position)
  local t = terms[term]
  if count == 1 and t.op == SPEND and t.overdraft == 0 then
    -- The commonest request has nothing to weigh up.
    local usage = open(k, t)
    if level_of(usage, t) <= t.ceiling and t.amount > 0 then
      change(k, usage, t, t.amount)
    end
    position = after
  else
    position = position + 2
    decide(count)
  end
end

-- Writes come last: a script has no rollback, and Redis checks for free memory
-- and for being a replica at the first of them.
for k = 1, key_count do
  if changed[k] then
    local t = opened[k]
    local value, fresh_at = (t.group and encode_buckets or encode_count)(usages[k], t.group or t)
    -- Two milliseconds more cover the rounding of both clocks.
    save_value(k, value, format('%d', floor((fresh_at - redis_time) / 1000) + 2))
  end
end

found[key_count + 1] = pack('>d', now)
return found
