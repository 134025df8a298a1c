-- The usage of a window, as in count.go: { used, previous, until }.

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

local function decode_count(value)
  local length, used, previous, ends = value and #value, 0, 0, 0
  if length == 12 then
    ends, used = read('>I7I5', value)
  elseif length == 21 then
    ends, used, previous = read('>I7I7I7', value)
  elseif length == 22 then
    ends, used, previous = read('>I7I7I7', value)
    return { used, previous, ends }
  end
  return { floor(used / MILLION), floor(previous / MILLION), ends }
end

-- Returns the value, and when it equals a fresh one.
local function encode_count(count, t)
  local used, previous, ends = count[1], count[2], count[3]
  if used == 0 and previous == 0 then
    return '', now
  elseif max(used, previous) > MAX_AMOUNT / MILLION then
    return pack('>I7I7I7B', ends, used, previous, 0), ends + t.linger
  elseif previous == 0 and used * MILLION < 2 ^ 40 then
    return pack('>I7I5', ends, used * MILLION), ends + t.linger
  end
  return pack('>I7I7I7', ends, used * MILLION, previous * MILLION), ends + t.linger
end

-- The parts of a count as it stands now.
local function advance(count, t)
  local ends = count[3]
  if ends > t.start then
    return count[1], count[2], ends > now and ends or now + 1
  end
  return 0, t.sliding and ends > t.previous_start and count[1] or 0, t.fresh_until
end

local function count_level(count, t)
  local used, previous, ends = advance(count, t)
  if previous == 0 then
    return used
  end
  local share = ends <= t.finish and (t.finish - now) / (t.finish - t.start) or 1
  return used + floor(previous * share + 0.5)
end

-- Adds amount to the count or, if replace is set, puts it in its place.
local function change_count(count, t, amount, replace)
  local used, previous, ends = advance(count, t)
  if replace then
    used, previous = 0, 0
  end
  used = clamp(used + amount)
  count[1], count[2], count[3] = used, previous, used + previous > 0 and ends or 0
end
