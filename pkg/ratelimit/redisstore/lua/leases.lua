-- The usage of a concurrent limit or the holds of a quota, as in leases.go: { since, open, ends, counts }, with an end
-- and a count for each slot that has not ended. In this file p is a charge's params.

-- Few runs need these functions and making them takes time, so they are made on demand.
local function make_leases()
  local SET, UNDO, ADD_LEASES = 2, 3, 4
  -- How a slot is stored, and the most that it counts.
  local OF_LEASES = { layout = '>I7i4', length = 11, most = 2147483647 }
  local OF_HOLDS = { layout = '>I7i7', length = 14, most = MAX_AMOUNT }
  local leases = {}

  -- Reads the rest of p from the batch, and returns the position after it.
  function leases.read_params(p, at)
    p.degraded, p.lease, p.width, p.retention, at = read('>Bddd', batch, at)
    return at
  end

  function leases.decode(value, are_holds)
    local slot = are_holds and OF_HOLDS or OF_LEASES
    local usage = { since = 0, open = 0, ends = {}, counts = {}, slot = slot }
    if value and #value % slot.length == 7 then
      local slots = 0
      usage.since = read('>I7', value)
      for at = 8, #value, slot.length do
        local slot_end, count = read(slot.layout, value, at)
        if slot_end > now then
          slots = slots + 1
          usage.ends[slots], usage.counts[slots] = slot_end, count
          usage.open = usage.open + max(0, count)
        end
      end
    end
    return usage
  end

  function leases.level(usage)
    return usage.open
  end

  -- Adds leases or, if amount is negative, gives them back. A set first removes all others.
  function leases.change(usage, p, amount)
    if p.op == SET then
      usage.open, usage.ends, usage.counts = 0, {}, {}
    end
    local ends, counts, taken_at = usage.ends, usage.counts, now
    if #ends == 0 then
      usage.since = now
    end
    if p.op == UNDO or p.op == ADD_LEASES then
      taken_at = p.spent_at
    else
      usage.since = min(usage.since, now)
    end

    -- p.degraded is 1 for a lease from an outage, which has a slot of its own.
    local latest = taken_at + p.lease + p.width - 1
    local slot_end, at = latest - math.fmod(latest, p.width) - p.degraded, #ends
    while at > 0 and ends[at] > slot_end do
      at = at - 1
    end
    local found = ends[at] == slot_end
    local before = found and counts[at] or 0

    if p.op == UNDO and p.degraded == 0 then
      if taken_at < usage.since then return end
      amount = max(amount, -max(0, before))
    end
    if slot_end <= now then return end
    local count = min(max(before + amount, -usage.slot.most), usage.slot.most)
    usage.open = usage.open + max(0, count) - max(0, before)
    if found and count == 0 then
      table.remove(ends, at)
      table.remove(counts, at)
    elseif found then
      counts[at] = count
    elseif count ~= 0 then
      table.insert(ends, at + 1, slot_end)
      table.insert(counts, at + 1, count)
    end
  end

  function leases.pack(usage)
    local ends = usage.ends
    if #ends == 0 then
      return ''
    end
    local parts = { pack('>I7', usage.since) }
    for i = 1, #ends do
      parts[i + 1] = pack(usage.slot.layout, ends[i], usage.counts[i])
    end
    return table.concat(parts)
  end

  -- Returns the value to store, and when it expires.
  function leases.encode(usage, p)
    local last_end = usage.ends[#usage.ends]
    return leases.pack(usage), last_end and last_end + p.retention or now
  end

  return leases
end
