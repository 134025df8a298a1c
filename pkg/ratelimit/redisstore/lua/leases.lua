-- The usage of a concurrent limit or the holds of a quota, as in leases.go: { since, open, slots }. The slots that have
-- not ended stay in their stored form, each an end and a count, since tables for them would cost more than all the rest.
-- In this file p is a charge's params.

-- Few runs need these functions and making them takes time, so they are made on demand.
local function make_leases()
  local SET, UNDO, ADD_LEASES = 2, 3, 4
  -- How a slot is stored, and the most that it counts.
  local OF_LEASES = { layout = '>I7i4', length = 11, most = 2147483647 }
  local OF_HOLDS = { layout = '>I7i7', length = 14, most = MAX_AMOUNT }
  local leases = {}

  -- Reads the rest of p from the batch.
  function leases.read_params(p, at)
    p.degraded, p.lease, p.width, p.retention = read('>Bddd', batch, at)
  end

  function leases.decode(value, are_holds)
    local slot = are_holds and OF_HOLDS or OF_LEASES
    local since, open, slots = 0, 0, ''
    if value and #value % slot.length == 7 then
      local first = 8
      for at = 8, #value, slot.length do
        local slot_end, count = read(slot.layout, value, at)
        if slot_end <= now then
          first, open = at + slot.length, 0
        elseif count > 0 then
          open = open + count
        end
      end
      since, slots = read('>I7', value), sub(value, first)
    end
    return { since = since, open = open, slots = slots, slot = slot }
  end

  function leases.level(usage)
    return usage.open
  end

  -- Adds leases or, if amount is negative, gives them back. A set first removes all others.
  function leases.change(usage, p, amount)
    if p.op == SET then
      usage.open, usage.slots = 0, ''
    end
    local slots, slot, taken_at = usage.slots, usage.slot, now
    if slots == '' then
      usage.since = now
    end
    if p.op == UNDO or p.op == ADD_LEASES then
      taken_at = p.spent_at
    elseif usage.since > now then
      usage.since = now
    end

    -- p.degraded is 1 for a lease from an outage, which has a slot of its own.
    local latest = taken_at + p.lease + p.width - 1
    local slot_end = latest - fmod(latest, p.width) - p.degraded
    if slot_end <= now then return end

    -- The slot's place is between the bytes up to head and those after tail.
    local head, tail, before = #slots, #slots, 0
    while head > 0 do
      local other_end, count = read(slot.layout, slots, head - slot.length + 1)
      if other_end < slot_end then break end
      head = head - slot.length
      if other_end == slot_end then
        before = count
        break
      end
      tail = head
    end

    local open_before = before > 0 and before or 0
    if p.op == UNDO and p.degraded == 0 then
      if taken_at < usage.since then return end
      if amount < -open_before then amount = -open_before end
    end
    local count = before + amount
    count = count > slot.most and slot.most or count < -slot.most and -slot.most or count
    usage.open = usage.open + (count > 0 and count or 0) - open_before
    local own = count ~= 0 and pack(slot.layout, slot_end, count) or ''
    usage.slots = head == 0 and tail == #slots and own or sub(slots, 1, head) .. own .. sub(slots, tail + 1)
  end

  function leases.pack(usage)
    return usage.slots ~= '' and pack('>I7c0', usage.since, usage.slots) or ''
  end

  -- Returns when the last slot ends, or nil if there is none.
  function leases.last_end(usage)
    return usage.slots ~= '' and read('>I7', usage.slots, #usage.slots - usage.slot.length + 1) or nil
  end

  -- Returns the value to store, and when it expires.
  function leases.encode(usage, p)
    local last_end = leases.last_end(usage)
    return leases.pack(usage), last_end and last_end + p.retention or now
  end

  return leases
end
