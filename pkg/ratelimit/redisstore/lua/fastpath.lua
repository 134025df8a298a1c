-- The fast path, for the batches that fastpath.go describes. It looks at each key once,
-- and never at the calls. It defines no function, since doing so costs as much as
-- deciding one call. If it meets a value that it cannot handle it has written nothing,
-- and the rest of the script decides the batch from the start.

local INDEPENDENT = 2

if fast_path > 0 then
  -- A batch of one key, as most are on Cluster, needs no table at all.
  local found, values, ttls, value, new_value, ttl
  if key_count == 1 then
    value = command('GET', KEYS[1])
  else
    found = command('MGET', unpack(KEYS))
    values, ttls = { unpack(found) }, { unpack(found) }
  end

  local can_continue, run_left = true, 0
  local header, rate, amount, ceiling, origin, length, valid_until, retention, charges, window_end
  for key_number = 1, key_count do
    if run_left == 0 then
      -- Read the record of the next run of keys. A bucket has a header and a rate. Windows of
      -- one length follow each other from origin to valid_until. window_end is false for a bucket.
      header, rate, amount, ceiling, origin, length, valid_until, retention, charges, run_left, position =
        read('>c17dddddddHH', batch, position)
      window_end = length > 0 and now - math.fmod(now - origin, length) + length
    end
    run_left = run_left - 1

    -- Find the key's level now.
    local level, admitted = 0, charges
    if found then value = found[key_number] end
    if window_end and (now < origin or now >= valid_until) then
      can_continue = false
    elseif not value then -- nothing is used
    elseif window_end and #value == 12 then
      local stored_end, used = read('>I7I5', value)
      can_continue = stored_end == window_end or stored_end <= window_end - length
      if stored_end == window_end then level = used / MILLION end
    elseif not window_end and #value == 31 then
      local stored_header, at
      stored_header, level, at = read('>c17I7I7', value)
      can_continue = stored_header == header
      if now > at then level = level - floor((now - at) * rate) end
      if level < 0 then level = 0 end
    else
      can_continue = value == ''
    end

    -- Admit as many of its charges as fit.
    if level + (admitted - 1) * amount > ceiling then
      -- Some charges are refused. If their calls may have other keys too, those must not be charged.
      can_continue = can_continue and fast_path == INDEPENDENT
      admitted = level > ceiling and 0 or floor((ceiling - level) / amount) + 1
    end
    level = level + admitted * amount

    -- Work out the value to store, if any, and for how many milliseconds.
    local needs_longer_layout = window_end and level * MILLION >= 2 ^ 40
    if not can_continue or needs_longer_layout then
      can_continue = false
      break
    elseif admitted == 0 then
      new_value = false
    elseif window_end then
      new_value, ttl = pack('>I7I5', window_end, level * MILLION), window_end + retention - now
    else
      new_value, ttl = pack('>c17I7I7', header, level, now), level / rate
    end
    if new_value then
      ttl = format('%d', floor(((ttl < LONGEST_WAIT and ttl or LONGEST_WAIT) + now - redis_time) / 1000) + 2)
    end
    if found then values[key_number], ttls[key_number] = new_value, ttl end
  end

  if can_continue and found then
    for key_number = 1, key_count do
      if values[key_number] then command('SET', KEYS[key_number], values[key_number], 'PX', ttls[key_number]) end
    end
    found[key_count + 1] = pack('>d', now)
    return found
  elseif can_continue then
    if new_value then command('SET', KEYS[1], new_value, 'PX', ttl) end
    return pack('>dc0', now, value or '')
  end
end
