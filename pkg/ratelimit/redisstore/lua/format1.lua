-- Reading and writing keys, while Redis still holds usage under keys that only
-- format 1 had. Those follow the batch's own in KEYS, and ARGV[2] says whose
-- they are; see format1.go.

-- For each of the batch's keys: all its old keys, those of buckets that are
-- taken over, and those of windows that have not ended.
local old_keys, old_buckets, old_windows = {}, {}, {}

-- Returns the time and the two numbers of a value in format 1, or zeros.
local function read_old(value)
  if value and #value == 12 then
    local at, used = read('>I7I5', value)
    return at, used, 0
  elseif value and #value == 21 then
    return read('>I7I7I7', value)
  end
  return 0, 0, 0
end

-- Format 1 had a key for each bucket, and no terms. Returns them as one value,
-- taking each to have drained at today's rate.
local function join_buckets(key_number, header, first, last)
  local value, found = header, {}
  for i = first, last do
    local at, used, debt = read_old(command('GET', KEYS[i]))
    local size, rate = read('>I4d', header, 6 + 16 * (i - first))
    local level = min(used, size * MILLION) + debt - floor(max(0, now - at) * rate)
    value = value .. pack('>I7', clamp(level))
    if at > 0 then found[#found + 1] = KEYS[i] end
  end
  old_buckets[key_number] = found
  return #found > 0 and value .. pack('>I7', now)
end

-- Format 1 had a key for each of several like windows. Returns the latest of
-- their counts. Of those that end together, it takes the highest of each part.
local function join_windows(key_number, value, first, last)
  local too_large_for_format_1 = value and #value == 22
  local latest, most_used, most_previous = read_old(value)
  old_windows[key_number] = {}
  for i = first, last do
    local at, used, previous = read_old(command('GET', KEYS[i]))
    if at > now then table.insert(old_windows[key_number], KEYS[i]) end
    if at > latest then
      latest, most_used, most_previous = at, used, previous
    elseif at == latest then
      most_used, most_previous = max(most_used, used), max(most_previous, previous)
    end
  end
  if too_large_for_format_1 or latest == 0 then
    return value
  end
  return pack('>I7I7I7', latest, most_used, most_previous)
end

-- Returns the value of each of the batch's keys, with what its old keys hold.
local function load_values()
  local values = command('MGET', unpack(KEYS, 1, key_count))
  local offset, first = 1, key_count + 1
  while offset <= #ARGV[2] do
    local key_number, count, header_length
    key_number, count, header_length, offset = read('>HHH', ARGV[2], offset)
    local header, last = string.sub(ARGV[2], offset, offset + header_length - 1), first + count - 1
    old_keys[key_number] = { unpack(KEYS, first, last) }
    if header == '' then
      values[key_number] = join_windows(key_number, values[key_number], first, last)
    elseif not values[key_number] then
      values[key_number] = join_buckets(key_number, header, first, last)
    end
    offset, first = offset + header_length, last + 1
  end
  return values
end

-- Lets those of the keys that exist expire at once.
local function clear(keys)
  for _, key in ipairs(keys or {}) do
    command('SET', key, '', 'PX', '1', 'XX')
  end
end

-- Old buckets have now moved. Old windows are kept in step until they end, so
-- that replicas of both versions hold one quota. An empty value, as after a
-- reset, expires at once: any old key that was left would then be read again.
local function save_value(key_number, value, milliseconds)
  command('SET', KEYS[key_number], value, 'PX', milliseconds)
  if value == '' then
    clear(old_keys[key_number])
    return
  end
  clear(old_buckets[key_number])
  for _, key in ipairs(old_windows[key_number] or {}) do
    command('SET', key, value, 'PX', milliseconds)
  end
end
