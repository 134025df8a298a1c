-- A short way for a plain batch, as plain.go defines it. It looks at each key
-- once, and never at the calls. It makes no function, since that alone costs as
-- much as deciding one call. If it meets anything unusual it has written nothing,
-- and the rest of the script starts afresh.

local INDEPENDENT = 2

if plain > 0 then
  local found = call('MGET', unpack(KEYS))
  local values, lives, usual = { unpack(found) }, { unpack(found) }, true
  for k = 1, key_count do
    -- A bucket has a header and a rate. Windows of a length follow each other from an origin, up to a time.
    local header, rate, amount, ceiling, origin, length, up_to, linger, count =
      read('>c17dddddddH', batch, position + (k - 1) * PLAIN_BYTES)
    local value, level, ends = found[k], 0, length > 0 and now - math.fmod(now - origin, length) + length
    if ends and (now < origin or now >= up_to) then
      usual = false
    elseif not value then -- nothing is used
    elseif ends and #value == 12 then
      local stored_end, used = read('>I7I5', value)
      usual = stored_end == ends or stored_end <= ends - length
      if stored_end == ends then level = used / MILLION end
    elseif not ends and #value == 31 then
      local stored_header, at
      stored_header, level, at = read('>c17I7I7', value)
      usual = stored_header == header
      if now > at then level = level - floor((now - at) * rate) end
      if level < 0 then level = 0 end
    else
      usual = value == ''
    end

    if level + (count - 1) * amount > ceiling then
      -- Some calls are refused. Unless each has this key alone, that bears on the others.
      usual = usual and plain == INDEPENDENT
      count = level > ceiling and 0 or floor((ceiling - level) / amount) + 1
    end
    level = level + count * amount
    if not usual or ends and level * MILLION >= 2 ^ 40 then
      usual = false
      break
    elseif count == 0 then
      values[k] = false
    elseif ends then
      values[k], lives[k] = pack('>I7I5', ends, level * MILLION), ends + linger - redis_time
    else
      local life = level / rate
      values[k], lives[k] = pack('>c17I7I7', header, level, now), (life < HORIZON and life or HORIZON) + now - redis_time
    end
  end

  if usual then
    for k = 1, key_count do
      if values[k] then call('SET', KEYS[k], values[k], 'PX', format('%d', floor(lives[k] / 1000) + 2)) end
    end
    found[key_count + 1] = pack('>d', now)
    return found
  end
end
