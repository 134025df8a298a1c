-- The fast path, for the usages that fastpath.go describes. It looks at each once, and never
-- at the calls. It defines no function, since doing so costs as much as deciding one call.
-- If it meets a usage that it cannot decide, it writes nothing. spend.lua then decides that
-- key's set from the start, and writes the new values of the others too.
--
-- For each key: the value that it has, the one that it is to get, and that one's time to live.
-- slow_keys lists those that are not decided. A batch of one key, as most are on Cluster, needs none of these tables.
local values, new_values, ttls, slow_keys
if fast_path > 0 then
  local INDEPENDENT = 2
  local BUCKET, FIRST_USE, SLIDING, QUOTA, SLOW = 0, 1, 3, 4, 5
  local value, new_value, ttl
  if key_count == 1 then
    value = command('GET', KEYS[1])
  else
    values = command('MGET', unpack(KEYS))
    new_values, ttls = { unpack(values) }, { unpack(values) }
  end

  local is_decided, run_left = true, 0
  local kind, name, more_usages, header, rate, amount, ceiling, origin, length, valid_until, retention, charges
  for key_number = 1, key_count do
    if values then value = values[key_number] end
    -- entry_at is the next entry of a shared value to read.
    local value_length, entry_at, value_expiry, quota_expiry = value and #value or 0, 1, now, 0
    new_value, is_decided = '', true

    repeat -- for each of the key's usages, in the order of their names
      if run_left == 0 then
        -- Read the record of the next run of usages. A bucket has a header and a rate.
        -- Windows of one length follow each other from origin to valid_until.
        kind, name, more_usages, amount, charges, run_left, position = read('>BI5BdHH', batch, position)
        if kind == BUCKET then
          header, rate, ceiling, position = read('>c17dd', batch, position)
        elseif kind < QUOTA then
          ceiling, origin, length, valid_until, retention, position = read('>ddddd', batch, position)
        end
      end
      run_left = run_left - 1

      -- Find where the usage is in the value. It is read in place, since making a string takes
      -- as long as the rest. In a shared value, keep the entries before it as they are.
      local at, size = 1, name == 0 and value_length or 0
      while is_decided and name > 0 and entry_at + 11 <= value_length do
        local entry_name, expires_at, entry_size = read('>I5I5H', value, entry_at)
        local after = entry_at + 12 + entry_size
        if entry_name > name or after > value_length + 1 then
          break
        elseif entry_name == name then
          at, size, entry_at = entry_at + 12, entry_size, after
          break
        elseif expires_at * MILLION > now then
          new_value = new_value .. string.sub(value, entry_at, after - 1)
          if expires_at * MILLION > value_expiry then value_expiry = expires_at * MILLION end
        end
        entry_at = after
      end

      local expiry, can_continue = now, is_decided and kind ~= SLOW
      if kind == QUOTA then
        -- It must be one running count, with no holds, that is nowhere below its floor.
        local window_kind, quota_size, granted, max_overage, floor_start, _, floor_epoch, floor_included, floor_credit, floor_overage, floor_spent, floor_others
        window_kind, retention, quota_size, granted, max_overage, floor_start, _, floor_epoch, floor_included, floor_credit, floor_overage, floor_spent, floor_others, position =
          read('>I4ddddI7I7I7I7I7I7I7Bc0', batch, position)
        can_continue = can_continue and (size == 77 or size == 161) and string.byte(value, at + 53) == size - 77
        if can_continue then
          local stored_kind, start, until_time, epoch, included, credit, overage, spent, others, rest = read('>I4I7I7I7I7I7I7I7Bc0c23', value, at)
          local cost, included_left, credit_left, overage_left = charges * amount, quota_size - included, granted - spent, max_overage - overage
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
            can_continue = can_continue and included_left <= quota_size and credit_left <= granted and overage_left <= max_overage
          end
          local to_included = included_left >= cost and cost or included_left > 0 and included_left or 0
          local to_credit = credit_left >= cost - to_included and cost - to_included or credit_left > 0 and credit_left or 0
          local to_overage = cost - to_included - to_credit
          can_continue = can_continue and (to_overage == 0 or to_overage <= overage_left)
          expiry, quota_expiry = until_time + retention, until_time + retention
          new_value = pack('>c0I5I5HI4I7I7I7I7I7I7I7Bc0c23', new_value, name, expiry / MILLION + 1, size, window_kind, start, until_time, epoch,
            included + to_included, credit + to_credit, overage + to_overage, spent + to_credit, #others, others, rest)
        end
      elseif can_continue then
        -- Find the level now. For a window, used and previous are in millionths.
        local level, used, previous, window_end = 0, 0, 0, 0
        if kind == BUCKET and size == 31 then
          local stored_header, drained_at
          stored_header, level, drained_at = read('>c17I7I7', value, at)
          can_continue = stored_header == header
          if now > drained_at then
            local drained = (now - drained_at) * rate
            level = drained < level and level - (drained - drained % 1) or 0
          end
        elseif kind == BUCKET then
          can_continue = size == 0
        else
          local stored_end = 0
          window_end = now - (now - origin) % length + length
          if size == 12 then
            stored_end, used = read('>I7I5', value, at)
          elseif size == 21 and kind == SLIDING then
            stored_end, used, previous = read('>I7I7I7', value, at)
          else
            can_continue = size == 0
          end
          if kind == FIRST_USE then
            window_end = stored_end > now and stored_end or now + length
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

        -- Add the new usage to the new value. In a shared one, it has the head of an entry before it.
        if admitted == 0 then
          -- The value stays as it is, which it cannot if another of its usages changes.
          can_continue = can_continue and more_usages == 0 and new_value == ''
          new_value, expiry, entry_at = false, now, value_length
        elseif kind == BUCKET then
          level = level + admitted * amount
          local wait = level / rate
          expiry = now + (wait < LONGEST_WAIT and wait or LONGEST_WAIT)
          new_value = name == 0 and pack('>c17I7I7', header, level, now) or
            pack('>c0I5I5Hc17I7I7', new_value, name, expiry / MILLION + 1, 31, header, level, now)
        else
          used, expiry = used + admitted * amount * MILLION, window_end + retention
          can_continue = can_continue and used < 2 ^ 40 -- a larger count needs a longer layout
          if name == 0 then
            new_value = pack(previous > 0 and '>I7I7I7' or '>I7I5', window_end, used, previous)
          else
            new_value = pack(previous > 0 and '>c0I5I5HI7I7I7' or '>c0I5I5HI7I5',
              new_value, name, expiry / MILLION + 1, previous > 0 and 21 or 12, window_end, used, previous)
          end
        end
      end
      is_decided = can_continue
      if expiry > value_expiry then value_expiry = expiry end
    until more_usages == 0

    -- Keep the entries after the last usage too.
    while is_decided and name > 0 and entry_at + 11 <= value_length do
      local _, expires_at, entry_size = read('>I5I5H', value, entry_at)
      local after = entry_at + 12 + entry_size
      if expires_at * MILLION > now and after <= value_length + 1 then
        new_value = new_value .. string.sub(value, entry_at, after - 1)
        if expires_at * MILLION > value_expiry then value_expiry = expires_at * MILLION end
      end
      entry_at = after
    end

    -- A quota's expiry has not changed, so a value that ends with it needs no new one.
    ttl = new_value and value_expiry ~= quota_expiry and format('%d', (value_expiry - redis_time) / 1000 + 2)
    if values then new_values[key_number], ttls[key_number] = new_value, ttl end
    if values and not is_decided then
      slow_keys = slow_keys or {}
      slow_keys[#slow_keys + 1] = key_number
    end
  end

  if values and not slow_keys then
    for key_number = 1, key_count do
      if ttls[key_number] then
        command('SET', KEYS[key_number], new_values[key_number], 'PX', ttls[key_number])
      elseif new_values[key_number] then
        command('SET', KEYS[key_number], new_values[key_number], 'KEEPTTL')
      end
    end
    values[key_count + 1] = pack('>d', now)
    return values
  elseif not values and is_decided then
    if ttl then
      command('SET', KEYS[1], new_value, 'PX', ttl)
    elseif new_value then
      command('SET', KEYS[1], new_value, 'KEEPTTL')
    end
    return pack('>dc0', now, value or '')
  end
end
