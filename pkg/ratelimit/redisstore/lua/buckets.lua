-- The usage of a group of buckets, as in bucket.go: { header, level, level, ..., time },
-- with the levels drained until now. If the stored value had other shapes, an excess or
-- left-over buckets, the field "all" also has a table for each bucket; see rewrite.lua.

-- Returns the group that a header describes. It has each bucket's rate at the index where
-- a usage has its level, from 2 to last. length and layout are those of its stored value.
-- A former group leaves the stored shapes as they are.
local function read_group(header, former)
  local size = string.byte(header)
  local group = {
    false, false, header = header, last = size + 1, former = former,
    length = #header + 7 * size + 7, layout = '>c' .. #header .. string.rep('I7', size + 1),
  }
  for i = 2, size + 1 do
    group[i] = read('>d', header, 16 * i - 22)
  end
  return group
end

local rewriter -- made when it is first needed

-- Returns a value's usage under the group's shapes, and whether those are new to it.
local function decode_buckets(value, group)
  if value and #value == group.length then
    local usage = { read(group.layout, value) }
    if usage[1] == group.header then
      local elapsed = now - usage[group.last + 1]
      for i = 2, group.last do
        usage[i] = drain(usage[i], group[i], elapsed)
      end
      return usage, false
    end
  end
  local usage, all, rewritten = { group.header, 0, now }, nil, false
  if value and value ~= '' then
    rewriter = rewriter or make_rewriter()
    all, rewritten = rewriter.decode(value, group)
    usage.all = all
  end
  for i = 2, group.last do
    usage[i] = all and all[i - 1].level or 0
  end
  return usage, rewritten or false
end

-- Returns the value to store, and when it expires.
local function encode_buckets(usage, group)
  if usage.all then
    return rewriter.encode(usage, group)
  end
  local longest = 0
  for i = 2, group.last do
    longest = max(longest, usage[i] / group[i])
  end
  usage[group.last + 1] = now
  return longest > 0 and pack(group.layout, unpack(usage, 1, group.last + 1)) or '', now + min(longest, LONGEST_WAIT)
end
