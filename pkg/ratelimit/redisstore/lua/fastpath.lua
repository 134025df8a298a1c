-- The fast path, for the batches that fastpath.go describes. It looks at each usage once,
-- and never at the calls. It defines no function, since doing so costs as much as
-- deciding one call. If it meets a value that it cannot handle it has written nothing,
-- and the rest of the script decides the batch from the start.
local INDEPENDENT = 2
if fast_path > 0 then
  local BUCKET, SLIDING, QUOTA = 0, 3, 4
  -- A batch of one key, as most are on Cluster, needs no table at all.
  local found, values, ttls, value, new_value, ttl
  if key_count == 1 then
    value = command('GET', KEYS[1])
  else
    found = command('MGET', unpack(KEYS))
    values, ttls = { unpack(found) }, { unpack(found) }
  end

  local can_continue, run_left = true, 0
  local kind, name, more_usages, header, rate, amount, ceiling, origin, length, valid_until, retention, charges
  for key_number = 1, key_count do
    if found then value = found[key_number] end
    -- entry_at is the next entry of a shared value to read.
    local entry_at, value_expiry = 1, now
    new_value = ''

    repeat -- for each of the key's usages, in the order of their names
      if run_left == 0 then
        -- Read the record of the next run of usages. A bucket has a header and a rate.
        -- Windows of one length follow each other from origin to valid_until.
        kind, name, more_usages, header, rate, amount, ceiling, origin, length, valid_until, retention, charges, run_left, position =
          read('>BI5Bc17dddddddHH', batch, position)
      end
      run_left = run_left - 1

      -- Find the usage. In a shared value, keep the entries before it as they are.
      local usage, expiry = name == 0 and value, now
      while name > 0 and value and entry_at < #value do
        local entry_name, expires_at, entry, after = read('>I5I5Hc0', value, entry_at)
        if entry_name > name then break end
        if entry_name == name then
          usage, expiry, entry_at = entry, expires_at * MILLION - 1, after
          break
        elseif expires_at * MILLION > now then
          new_value = new_value .. string.sub(value, entry_at, after - 1)
          if expires_at * MILLION > value_expiry then value_expiry = expires_at * MILLION end
        end
        entry_at = after
      end

      -- Work out new_usage, which stays false if nothing is admitted.
      local new_usage = false
      if kind == QUOTA then
        -- It must be one running count, with no holds, that is nowhere below its floor.
        local window_kind, size, granted, max_overage, floor_start, _, floor_epoch, floor_included, floor_credit, floor_overage, floor_spent, floor_others
        window_kind, size, granted, max_overage, floor_start, _, floor_epoch, floor_included, floor_credit, floor_overage, floor_spent, floor_others, position =
          read('>I4dddI7I7I7I7I7I7I7Bc0', batch, position)
        can_continue = usage and (#usage == 77 or #usage == 161) and string.byte(usage, 54) == #usage - 77
        if not can_continue then break end
        local stored_kind, start, until_time, epoch, included, credit, overage, spent, others, rest = read('>I4I7I7I7I7I7I7I7Bc0c23', usage)
        local cost, included_left, credit_left, overage_left = charges * amount, size - included, granted - spent, max_overage - overage
        can_continue = stored_kind == window_kind and now < until_time and floor_start < until_time and floor_epoch <= epoch and
          floor_included <= included and floor_credit <= credit and floor_overage <= overage and floor_spent <= spent and
          (floor_others == '' or floor_others == others) and included + credit + overage + spent + cost < MAX_AMOUNT
        if others ~= '' then
          local returned, added_apart, returned_apart = read('>I7I7I7', others, 1)
          included_left = included_left + returned - added_apart + returned_apart
          returned, added_apart, returned_apart = read('>I7I7I7', others, 43)
          overage_left = overage_left + returned - added_apart + returned_apart
          returned, added_apart, returned_apart = read('>I7I7I7', others, 64)
          credit_left = credit_left + returned - added_apart + returned_apart
          can_continue = can_continue and included_left <= size and credit_left <= granted and overage_left <= max_overage
        end
        local to_included = included_left >= cost and cost or included_left > 0 and included_left or 0
        local to_credit = credit_left >= cost - to_included and cost - to_included or credit_left > 0 and credit_left or 0
        local to_overage = cost - to_included - to_credit
        can_continue = can_continue and (to_overage == 0 or to_overage <= overage_left)
        new_usage = pack('>I4I7I7I7I7I7I7I7Bc0c23', window_kind, start, until_time, epoch,
          included + to_included, credit + to_credit, overage + to_overage, spent + to_credit, #others, others, rest)
        expiry = until_time + retention
      else
        -- Find the level now. For a window, used and previous are in millionths.
        local level, used, previous, window_end = 0, 0, 0, 0
        if kind == BUCKET then
          if usage and #usage == 31 then
            local stored_header, at
            stored_header, level, at = read('>c17I7I7', usage)
            can_continue = stored_header == header
            if now > at then level = level - floor((now - at) * rate) end
            if level < 0 then level = 0 end
          else
            can_continue = not usage or usage == ''
          end
        else
          local stored_end = 0
          window_end = now - (now - origin) % length + length
          if usage and #usage == 12 then
            stored_end, used = read('>I7I5', usage)
          elseif usage and #usage == 21 and kind == SLIDING then
            stored_end, used, previous = read('>I7I7I7', usage)
          else
            can_continue = not usage or usage == ''
          end
          if stored_end ~= window_end then
            can_continue = can_continue and stored_end <= window_end - length
            used, previous = 0, kind == SLIDING and stored_end > window_end - 2 * length and used or 0
          end
          can_continue = can_continue and now >= origin and now < valid_until
          level = used / MILLION
          if previous > 0 then level = level + floor(previous / MILLION * ((window_end - now) / length) + 0.5) end
        end

        -- Admit as many of its charges as fit.
        local admitted = charges
        if level + (charges - 1) * amount > ceiling then
          -- Some charges are refused. If their calls may have other usages too, those must not be charged.
          can_continue = can_continue and fast_path == INDEPENDENT
          admitted = level > ceiling and 0 or floor((ceiling - level) / amount) + 1
        end

        if admitted == 0 then -- the usage stays as it is
        elseif kind == BUCKET then
          level = level + admitted * amount
          local wait = level / rate
          new_usage, expiry = pack('>c17I7I7', header, level, now), now + (wait < LONGEST_WAIT and wait or LONGEST_WAIT)
        else
          used = used + admitted * amount * MILLION
          can_continue = can_continue and used < 2 ^ 40 -- a larger count needs a longer layout
          new_usage = previous > 0 and pack('>I7I7I7', window_end, used, previous) or pack('>I7I5', window_end, used)
          expiry = window_end + retention
        end
      end
      if not can_continue then break end

      if name == 0 then
        new_value = new_usage
      else
        new_usage = new_usage or usage
        if new_usage then new_value = new_value .. pack('>I5I5Hc0', name, expiry / MILLION + 1, #new_usage, new_usage) end
      end
      if expiry > value_expiry then value_expiry = expiry end
    until more_usages == 0
    if not can_continue then break end

    -- Keep the entries after the last usage too.
    while name > 0 and value and entry_at < #value do
      local _, expires_at, _, after = read('>I5I5Hc0', value, entry_at)
      if expires_at * MILLION > now then
        new_value = new_value .. string.sub(value, entry_at, after - 1)
        if expires_at * MILLION > value_expiry then value_expiry = expires_at * MILLION end
      end
      entry_at = after
    end

    if new_value then ttl = format('%d', (value_expiry - redis_time) / 1000 + 2) end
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
