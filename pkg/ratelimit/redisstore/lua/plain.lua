-- A short way for a plain batch, as plain.go defines it. It looks at each key
-- once, and never at the calls. It makes no function, since that alone costs as
-- much as deciding one call. If it meets anything unusual it has written nothing,
-- and the rest of the script starts afresh.

local INDEPENDENT = 2

if plain > 0 then
  -- A batch of one key, as most are on Cluster, needs no table at all.
  local found, values, lives, value, new_value, life
  if key_count == 1 then
    value = call('GET', KEYS[1])
  else
    found = call('MGET', unpack(KEYS))
    values, lives = { unpack(found) }, { unpack(found) }
  end

  local usual, run = true, 0
  local header, rate, amount, ceiling, origin, length, up_to, linger, calls, ends
  for k = 1, key_count do
    if run == 0 then
      -- A bucket has a header and a rate. Windows of a length follow each other from an origin, up to a time.
      header, rate, amount, ceiling, origin, length, up_to, linger, calls, run, position = read('>c17dddddddHH', batch, position)
      ends = length > 0 and now - math.fmod(now - origin, length) + length
    end
    run = run - 1

    local level, count = 0, calls
    if found then value = found[k] end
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
      new_value = false
    elseif ends then
      new_value, life = pack('>I7I5', ends, level * MILLION), ends + linger - now
    else
      new_value, life = pack('>c17I7I7', header, level, now), level / rate
    end
    if new_value then
      life = format('%d', floor(((life < HORIZON and life or HORIZON) + now - redis_time) / 1000) + 2)
    end
    if found then values[k], lives[k] = new_value, life end
  end

  if usual and found then
    for k = 1, key_count do
      if values[k] then call('SET', KEYS[k], values[k], 'PX', lives[k]) end
    end
    found[key_count + 1] = pack('>d', now)
    return found
  elseif usual then
    if new_value then call('SET', KEYS[1], new_value, 'PX', life) end
    return pack('>dc0', now, value or '')
  end
end
