-- Values that hold several usages, as in sharedvalue.go. A usage with the name 0 has its value to itself.

-- Returns the position, the name, the expiry and the usage of the entry after a position, or
-- nothing if no whole entry is there. It serves as the iterator of a for loop.
local function next_entry(value, at)
  if at + 11 <= #value then
    local name, expires_at, length, usage_at = read('>I5I5H', value, at)
    if usage_at + length <= #value + 1 then
      return usage_at + length, name, expires_at, string.sub(value, usage_at, usage_at + length - 1)
    end
  end
end

-- Returns the usage with a name, or false.
local function usage_in(value, name)
  if name == 0 or not value then
    return value
  end
  for _, entry_name, _, usage in next_entry, value, 1 do
    if entry_name == name then return usage end
  end
  return false
end

-- Returns a value with a usage in its place, and when that value expires. It drops the entries that have expired.
local function with_usage(value, name, usage, expiry)
  if name == 0 then
    return usage, expiry
  end
  local before, after, own, latest = '', '', '', now
  if usage ~= '' then
    own, latest = pack('>I5I5Hc0', name, floor(expiry / MILLION) + 1, #usage, usage), max(now, expiry)
  end
  for _, entry_name, expires_at, other in next_entry, value or '', 1 do
    if entry_name ~= name and expires_at * MILLION > now then
      local entry = pack('>I5I5Hc0', entry_name, expires_at, #other, other)
      if entry_name < name then before = before .. entry else after = after .. entry end
      latest = max(latest, expires_at * MILLION)
    end
  end
  return before .. own .. after, latest
end
