-- The usage of a window, as in count.go: { used, previous, until }.
-- In this file p is a charge's params, which spend.lua reads.

-- The start of the nth month after January 1970. Years begin in March here,
-- which puts the leap day last.
local function month_start(n)
  local year, month = 1970 + floor((n - 2) / 12), (n - 2) % 12
  local leap_days = floor(year / 4) - floor(year / 100) + floor(year / 400)
  return (365 * year + leap_days + floor((153 * month + 2) / 5) - 719468) * DAY
end

-- Returns the previous window's start, and then the start and the end of the window that holds now.
local function window_at(months, length, origin)
  if months == 0 then
    local start = now - math.fmod(now - origin, length)
    return start - length, start, start + length
  end
  local function start_in_month(n)
    return min(month_start(n) + origin, month_start(n + 1) - DAY)
  end
  -- Guess a month that is not too early, and go back from there.
  local first = (floor(now / (30.4 * DAY) / months) + 1) * months
  while start_in_month(first) > now do
    first = first - months
  end
  return start_in_month(first - months), start_in_month(first), start_in_month(first + months)
end

-- The length of a value tells its layout; see usage.go.
local function decode_count(value)
  local length, used, previous, until_time = value and #value, 0, 0, 0
  if length == 12 then
    until_time, used = read('>I7I5', value)
  elseif length == 21 then
    until_time, used, previous = read('>I7I7I7', value)
  elseif length == 22 then
    until_time, used, previous = read('>I7I7I7', value)
    return { used, previous, until_time }
  end
  return { floor(used / MILLION), floor(previous / MILLION), until_time }
end

-- Returns the value to store, and when it expires.
local function encode_count(count, p)
  local used, previous, until_time = count[1], count[2], count[3]
  if used == 0 and previous == 0 then
    return '', now
  elseif max(used, previous) > MAX_AMOUNT / MILLION then
    return pack('>I7I7I7B', until_time, used, previous, 0), until_time + p.retention
  elseif previous == 0 and used * MILLION < 2 ^ 40 then
    return pack('>I7I5', until_time, used * MILLION), until_time + p.retention
  end
  return pack('>I7I7I7', until_time, used * MILLION, previous * MILLION), until_time + p.retention
end

-- Returns used, previous and until as they stand now: the same, or those of a new window.
local function advance(count, p)
  local until_time = count[3]
  if until_time > p.start then
    return count[1], count[2], until_time > now and until_time or now + 1
  end
  local keeps_previous = (p.sliding or p.carry) and until_time > p.previous_start
  return 0, keeps_previous and count[1] or 0, p.fresh_until
end

-- Returns how much is in use: this window's count, and what is carried or has yet to fade of the previous one.
local function count_level(count, p)
  local used, previous, until_time = advance(count, p)
  local carry = p.carry
  if carry and carry.applies then
    return clamp(used + carry.least + min(max(previous - carry.above, 0), carry.most))
  elseif previous == 0 or not p.sliding then
    return used
  end
  local share = until_time <= p.finish and (p.finish - now) / (p.finish - p.start) or 1
  return used + floor(previous * share + 0.5)
end

-- Adds amount to the count or, if replace is set, puts it in its place.
local function change_count(count, p, amount, replace)
  local used, previous, until_time = advance(count, p)
  if replace then
    used, previous = 0, p.sliding and 0 or previous
  end
  used = clamp(used + amount)
  count[1], count[2], count[3] = used, previous, used + previous > 0 and until_time or 0
end
