-- Buckets that were written under other shapes, as in bucket.go.

-- Returns what is left of a level after elapsed. A clock that stepped back drains nothing.
local function drain(level, rate, elapsed)
  if elapsed > 0 and level > 0 then
    return max(0, level - floor(elapsed * rate))
  end
  return level
end

-- Few runs need these functions and making them takes time, so they are made on demand.
local function make_rewriter()
  local function unused(bucket)
    return bucket.level == 0 and bucket.excess == 0
  end

  -- Returns an unused bucket for each of the shapes in a header.
  local function read_shapes(header)
    local buckets = {}
    for i = 1, string.byte(header) do
      local id, size, rate = read('>I4I4d', header, 16 * i - 14)
      buckets[i] = { id = id, size = size, rate = rate, level = 0, excess = 0, excess_rate = 0 }
    end
    return buckets
  end

  -- Returns a table for each bucket of a value, drained until now, or none if all are unused.
  local function read_all(value)
    local n = string.byte(value) or 0
    local without_excess = 8 + 23 * n
    if #value ~= without_excess and #value ~= without_excess + 15 * n then
      return {}
    end
    local buckets, elapsed, in_use = read_shapes(value), now - read('>I7', value, without_excess - 6), false
    for i, b in ipairs(buckets) do
      b.level = drain(read('>I7', value, 16 * n + 7 * i - 5), b.rate, elapsed)
      if #value > without_excess then
        b.excess, b.excess_rate = read('>I7d', value, without_excess + 15 * i - 14)
        b.excess = drain(b.excess, b.excess_rate, elapsed)
      end
      in_use = in_use or not unused(b)
    end
    return in_use and buckets or {}
  end

  -- Gives an unused bucket the usage of one that had another shape, as withShape does.
  -- If keep_shapes is set, it takes that shape too.
  local function take_usage(b, old, keep_shapes)
    if keep_shapes then
      b.id, b.size, b.rate = old.id, old.size, old.rate
    end
    local growth = (b.size - old.size) * MILLION
    local overflow = min(old.level, old.size * MILLION) - b.size * MILLION
    b.level, b.excess, b.excess_rate = old.level, old.excess, old.excess > 0 and old.excess_rate or 0
    if growth > 0 then
      local regained = min(b.excess, growth)
      b.level, b.excess = clamp(b.level + regained), b.excess - regained
    elseif overflow > 0 then
      b.level = b.level - overflow
      b.excess = clamp(b.excess + overflow)
      b.excess_rate = max(b.excess_rate, old.rate)
    end
  end

  -- Gives each of the group's buckets the usage of a stored one: the one with the same id, or
  -- else the first that is still unmatched. Stored buckets that are left over come last.
  local function match_buckets(unmatched, group)
    local buckets, new_buckets = read_shapes(group.header), {}
    for _, b in ipairs(buckets) do
      local i = 1
      while unmatched[i] and unmatched[i].id ~= b.id do
        i = i + 1
      end
      if unmatched[i] then
        take_usage(b, table.remove(unmatched, i), group.former)
      else
        table.insert(new_buckets, b)
      end
    end
    for i = 1, min(#new_buckets, #unmatched) do
      take_usage(new_buckets[i], table.remove(unmatched, 1), group.former)
    end
    for _, b in ipairs(unmatched) do
      if not unused(b) then table.insert(buckets, b) end
    end
    return buckets
  end

  local function header_of(buckets)
    local parts = { string.char(#buckets) }
    for i, b in ipairs(buckets) do
      parts[i + 1] = pack('>I4I4d', b.id, b.size, b.rate)
    end
    return table.concat(parts)
  end

  -- Returns a table for each bucket under the group's shapes, left-over ones included,
  -- and whether those shapes are new to the value. Returns nothing if it is unused.
  local function decode(value, group)
    local stored = read_all(value)
    if #stored > 0 then
      local all = match_buckets(stored, group)
      local header = header_of(all)
      return all, header ~= string.sub(value, 1, #header)
    end
  end

  -- Returns the value to store for a usage that has the field "all", and when it expires.
  local function encode(usage, group)
    local all, longest = usage.all, 0
    local levels, excesses, any_excess = {}, {}, false
    for i, b in ipairs(all) do
      local level = i < group.last and usage[i + 1] or b.level
      levels[i], excesses[i] = pack('>I7', level), pack('>I7d', b.excess, b.excess > 0 and b.excess_rate or 0)
      longest = max(longest, level / b.rate, b.excess > 0 and b.excess / b.excess_rate or 0)
      any_excess = any_excess or b.excess > 0
    end
    local value = header_of(all) .. table.concat(levels) .. pack('>I7', now) .. (any_excess and table.concat(excesses) or '')
    return longest > 0 and value or '', now + min(longest, LONGEST_WAIT)
  end

  return { decode = decode, encode = encode }
end
