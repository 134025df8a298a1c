-- The usage of quotas, as in quota.go, refund.go and quotausage.go: a list with a count for
-- each kind of window. In this file p is a charge's params, which no other charge shares.
--
-- A count has its counters at the indexes 1 to 16. Each step's index has what was added to it.
-- Its other three numbers follow at RETURNED, ADDED_APART and RETURNED_APART more.
-- The list has drawn, which expiring.lua describes, only if the value or a charge has credit that expires.
--
-- Few runs need these functions and making them takes time, so they are made on demand.
local function make_quotas(leases)
  local INCLUDED, CREDIT, OVERAGE, SPENT = 1, 2, 3, 4
  local RETURNED, ADDED_APART, RETURNED_APART = 4, 8, 12
  local REFUND, SET, UNDO = 1, 2, 3
  local MAX_COST, NO_COUNTS = 1e15, string.rep('\0', 50)
  local quotas = {}

  -- Reads counts in their stored form, and returns them with the position after them.
  local function read_counts(text, at)
    local start, until_time, epoch, included, credit, overage, spent, others
    start, until_time, epoch, included, credit, overage, spent, others, at = read('>I7I7I7I7I7I7I7Bc0', text, at)
    local q = {
      included, credit, overage, spent, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
      start = start, until_time = until_time, epoch = epoch,
      kind = 0, previous_start = 0, previous_credit = 0, previous_overage = 0, holds = false,
    }
    if #others == 84 then
      q[5], q[9], q[13], q[6], q[10], q[14], q[7], q[11], q[15], q[8], q[12], q[16] = read('>I7I7I7I7I7I7I7I7I7I7I7I7', others)
    end
    return q, at
  end

  local function copy(q)
    local new = { unpack(q) }
    new.start, new.until_time, new.epoch, new.kind, new.holds = q.start, q.until_time, q.epoch, q.kind, q.holds
    new.previous_start, new.previous_credit, new.previous_overage = q.previous_start, q.previous_credit, q.previous_overage
    return new
  end

  local function net(q, step)
    if q[step] >= MAX_AMOUNT or q[step + ADDED_APART] >= MAX_AMOUNT then
      return MAX_AMOUNT
    end
    local sum = (q[step] - q[step + RETURNED]) + (q[step + ADDED_APART] - q[step + RETURNED_APART])
    return sum < 0 and 0 or sum > MAX_AMOUNT and MAX_AMOUNT or sum
  end

  local function add(q, index, amount)
    local sum = q[index] + amount
    q[index] = sum < MAX_AMOUNT and sum or MAX_AMOUNT
  end

  local function clear(q, step)
    q[step], q[step + RETURNED], q[step + ADDED_APART], q[step + RETURNED_APART] = 0, 0, 0, 0
  end

  -- Takes the larger of each of a step's numbers, and returns whether that raised any.
  local function merge(q, other, step)
    local raised = false
    for i = step, 16, 4 do
      if other[i] > q[i] then q[i], raised = other[i], true end
    end
    return raised
  end

  -- expiring is made once the run meets credit that expires. NONE is a list with no expiry.
  local expiring, NONE = nil, {}

  -- Returns whether a charge's floor has a later window or epoch than a count, or any larger number.
  -- Most have none, so the floor is read in place.
  local function may_raise(p, q)
    local start, epoch, included, credit, overage, spent, others_length, at = read('>I7xxxxxxxI7I7I7I7I7B', batch, p.floor_at)
    if start >= q.until_time or epoch > q.epoch or included > q[INCLUDED] or credit > q[CREDIT] or overage > q[OVERAGE] or spent > q[SPENT] then
      return true
    end
    for step = INCLUDED, others_length > 0 and SPENT or 0 do
      local returned, added_apart, returned_apart
      returned, added_apart, returned_apart, at = read('>I7I7I7', batch, at)
      if returned > q[step + RETURNED] or added_apart > q[step + ADDED_APART] or returned_apart > q[step + RETURNED_APART] then
        return true
      end
    end
    return false
  end

  local function begin(q, start, until_time)
    q.previous_start, q.previous_credit, q.previous_overage = q.start, net(q, CREDIT), net(q, OVERAGE)
    q.start, q.until_time, q.epoch = start, until_time, 0
    clear(q, INCLUDED)
    clear(q, CREDIT)
    clear(q, OVERAGE)
  end

  local function expiry_of(q)
    local retention = q.kind < 86400 and q.kind * 31 * DAY or q.kind * MILLION
    return max(q.until_time + retention, q.holds and leases.last_end(q.holds) or 0)
  end

  -- Returns a charge's count as it stands now. That is a copy if it differs from the stored one, or if p asks for one.
  local function count_at(usage, p, needs_copy)
    local q = usage[1]
    if #usage == 1 and q.kind == p.window_kind and now < q.until_time and not needs_copy then
      return q
    end
    q = nil
    for _, other in ipairs(usage) do
      if other.kind == p.window_kind then q = other end
    end
    q = q and copy(q) or read_counts(NO_COUNTS, 1)
    q.kind = p.window_kind
    for _, other in ipairs(usage) do
      merge(q, other, SPENT)
    end
    if q.until_time <= p.start then
      begin(q, p.start, p.fresh_until)
    elseif q.until_time <= now then
      q.until_time = now + 1
    end
    return q
  end

  local function put(usage, q)
    local place = 1
    while usage[place] and usage[place].kind ~= q.kind do
      place = place + 1
    end
    usage[place] = q
  end

  -- Returns what remains of each step.
  local function left(q, p, drawn)
    local included = p.size > 0 and p.size - net(q, INCLUDED) or 0
    local credit = p.granted > 0 and p.granted - net(q, SPENT) or 0
    local overage = p.max_overage > 0 and p.max_overage - net(q, OVERAGE) or 0
    if credit < 0 then credit = 0 end
    if drawn then credit = expiring.left(drawn, p, credit) end
    return included > 0 and included or 0, credit, overage > 0 and overage or 0
  end

  local function spend(q, p, cost, drawn)
    local included, credit, overage = left(q, p, drawn)
    included = min(cost, included)
    credit = min(cost - included, credit)
    overage = min(cost - included - credit, overage)
    local beyond = cost - included - credit - overage
    if p.takes_credit then credit = credit + beyond else included = included + beyond end
    add(q, INCLUDED, included)
    add(q, CREDIT, credit)
    add(q, OVERAGE, overage)
    add(q, SPENT, drawn and expiring.draw(drawn, p, credit) or credit)
  end

  -- The three functions below return the included, the credit and the overage that come back.

  local function own_parts(cost, own, has_credit, has_overage)
    local overage = min(cost, own.overage, has_overage)
    local credit = min(cost - overage, own.credit + own.overage - overage, has_credit)
    return cost - credit - overage, credit, overage
  end

  local function refund_above(q, p, cost, least_included, least_credit, least_overage)
    local gained_included = max(0, net(q, INCLUDED) - least_included)
    if not p.is_paid then
      return min(cost, gained_included), 0, 0
    end
    local gained_credit, credit = max(0, net(q, CREDIT) - least_credit), 0
    if p.takes_credit then
      credit = min(cost, max(0, net(q, SPENT) - p.granted), gained_credit)
    end
    local overage = min(cost - credit, max(0, net(q, OVERAGE) - least_overage))
    credit = credit + min(cost - credit - overage, gained_credit - credit)
    return min(cost - credit - overage, gained_included), credit, overage
  end

  local function as_if_never_made(q, p, cost, admitted)
    local included, credit, overage = refund_above(q, p, cost, admitted.included_before, admitted.credit_before, admitted.overage_before)
    if admitted.overage > 0 then
      overage = overage + min(cost - included - credit - overage, net(q, OVERAGE) - overage)
    end
    if admitted.overage > 0 or admitted.credit > 0 then
      credit = credit + min(cost - included - credit - overage, net(q, CREDIT) - credit)
    end
    return cost - credit - overage, credit, overage
  end

  local function ever_paid(q)
    return clamp(clamp(q[CREDIT] + q[CREDIT + ADDED_APART]) + clamp(q[OVERAGE] + q[OVERAGE + ADDED_APART]))
  end

  -- admitted is nil if the cost's request is not known.
  local function refund(q, p, cost, admitted, drawn)
    local has_ended = admitted and admitted.until_time <= q.start
    local is_previous = has_ended and admitted.start == q.previous_start
    local has_expired = admitted and drawn and
      (expiring.has_expired_since(drawn, p.spent_at) or expiring.has_expired_since(admitted.drawn, p.spent_at))
    local kind, included, credit, overage = admitted and 'checked', 0, 0, 0
    if not admitted then
      local spent = drawn and expiring.spent(drawn, net(q, SPENT)) or net(q, SPENT)
      included, credit, overage = refund_above(q, p, cost, 0, max(0, net(q, CREDIT) - spent), 0)
    elseif is_previous then
      included, credit, overage = own_parts(cost, admitted, q.previous_credit, q.previous_overage)
    elseif has_ended or ever_paid(q) < admitted.ever_paid then
      kind, included, credit, overage = 'unchecked', own_parts(cost, admitted, admitted.credit, admitted.overage)
    elseif admitted.epoch ~= q.epoch or has_expired then
      included, credit, overage = own_parts(cost, admitted, net(q, CREDIT), net(q, OVERAGE))
    else
      kind, included, credit, overage = 'as if never made', as_if_never_made(q, p, cost, admitted)
    end
    local lasting, surplus = credit, 0
    if drawn then
      lasting, surplus = expiring.give_back(drawn, p, credit, net(q, SPENT), kind)
    elseif kind ~= 'unchecked' then
      lasting = min(credit, net(q, SPENT))
      surplus = credit - lasting
    end
    included, credit = included + surplus, credit - surplus
    add(q, SPENT + RETURNED, lasting)
    if is_previous then
      q.previous_credit, q.previous_overage = q.previous_credit - credit, q.previous_overage - overage
    elseif not has_ended then
      add(q, CREDIT + RETURNED, credit)
      add(q, OVERAGE + RETURNED, overage)
      if not admitted or admitted.epoch == q.epoch then add(q, INCLUDED + RETURNED, included) end
    end
  end

  -- Reads the rest of p from the batch.
  function quotas.read_params(p, at)
    local takes_credit, is_paid, beside, reserve, has_expiries
    p.window_kind, p.size, p.granted, p.max_overage, p.own_size, p.presumed, takes_credit, is_paid, beside, reserve, has_expiries, at =
      read('>I4dddddBBBBB', batch, at)
    p.index, p.takes_credit, p.is_paid = p.window_kind + 2, takes_credit == 1, is_paid == 1
    p.beside, p.reserve = beside == 1, reserve == 1
    p.floor_at, at = at, at + 50 + byte(batch, at + 49)
    local own_drawn, drawn_before = NONE, NONE
    p.expiring, p.floor_drawn, p.admitted_at, p.admitted = NONE, nil, nil, nil
    if has_expiries == 1 then
      expiring = expiring or make_expiring(net, add, merge)
      local granted, floor_drawn
      p.admitted_at, granted, floor_drawn, own_drawn, drawn_before, at = read('>dI4c0I4c0I4c0I4c0', batch, at)
      p.expiring, p.floor_drawn = expiring.decode(granted), expiring.decode(floor_drawn)
      own_drawn, drawn_before = expiring.decode(own_drawn), expiring.decode(drawn_before)
    end
    if p.reserve then
      leases.read_params(p, at)
    elseif p.op == UNDO then
      local a = { drawn = own_drawn, drawn_before = drawn_before }
      a.start, a.until_time, a.epoch, a.credit, a.overage, a.included_before, a.credit_before, a.overage_before, a.spent_before, a.ever_paid =
        read('>dddddddddd', batch, at)
      p.admitted = a
    end
  end

  -- Returns the counts of a value that have not expired.
  function quotas.decode(value)
    local usage, at = {}, 1
    while value and #value - at + 1 >= 4 do
      local kind, others_length = read('>I4', value, at), byte(value, at + 53)
      if kind == 0 then
        expiring = expiring or make_expiring(net, add, merge)
        usage.drawn = expiring.forget(expiring.decode(string.sub(value, at + 4)))
        break
      end
      if (others_length ~= 0 and others_length ~= 84) or #value - at + 1 < 77 + others_length then break end
      local q, holds_length
      q, at = read_counts(value, at + 4)
      q.previous_start, q.previous_credit, q.previous_overage, holds_length, at = read('>I7I7I7H', value, at)
      if at + holds_length > #value + 1 then break end
      q.kind, q.holds = kind, holds_length > 0 and leases.decode(sub(value, at, at + holds_length - 1), true)
      at = at + holds_length
      if q.until_time > now or expiry_of(q) > now then usage[#usage + 1] = q end
    end
    return usage
  end

  -- Merges the charge's floor into its count, and returns whether that changed any of the numbers.
  function quotas.raise(usage, p)
    local raised = false
    if p.floor_drawn then
      usage.drawn = usage.drawn or {}
      raised = expiring.raise(usage.drawn, p.floor_drawn)
    end
    if not raised and not may_raise(p, count_at(usage, p)) then return false end
    local q, floor_counts = count_at(usage, p, true), read_counts(batch, p.floor_at)
    if q.until_time <= floor_counts.start then
      begin(q, floor_counts.start, floor_counts.until_time)
    end
    if floor_counts.until_time > q.start then
      q.start, q.until_time = min(q.start, floor_counts.start), max(q.until_time, floor_counts.until_time)
      if floor_counts.epoch > q.epoch then
        q.epoch, raised = floor_counts.epoch, true
        clear(q, INCLUDED)
      end
      raised = floor_counts.epoch == q.epoch and merge(q, floor_counts, INCLUDED) or raised
      raised = merge(q, floor_counts, CREDIT) or raised
      raised = merge(q, floor_counts, OVERAGE) or raised
    end
    raised = merge(q, floor_counts, SPENT) or raised
    if raised then put(usage, q) end
    return raised
  end

  function quotas.level(usage, p)
    local q = count_at(usage, p)
    local room
    if p.beside then
      room = max(0, p.own_size - net(q, INCLUDED) - net(q, CREDIT) - net(q, OVERAGE))
    else
      local included, credit, overage = left(q, p, usage.drawn)
      room = included + credit + overage
    end
    return p.own_size - room + clamp((q.holds and clamp(q.holds.open) or 0) + p.presumed)
  end

  -- Carries out a spend that is owed, or any other operation.
  function quotas.change(usage, p)
    local q, cost = count_at(usage, p), p.amount < MAX_COST and p.amount or MAX_COST
    if p.reserve and p.op ~= SET and p.op ~= REFUND then
      q.holds = q.holds or leases.decode(false, true)
      leases.change(q.holds, p, p.op == UNDO and -p.amount or p.amount)
    elseif p.op == SET then
      clear(q, INCLUDED)
      q.epoch, q[INCLUDED] = max(q.epoch + 1, now), cost
    elseif p.op == REFUND or p.op == UNDO then
      refund(q, p, cost, p.admitted, usage.drawn)
    else
      spend(q, p, cost, usage.drawn)
    end
    put(usage, q)
  end

  -- Returns the value to store, and when it expires.
  function quotas.encode(usage)
    local value, expiry = '', now
    for i = 1, #usage do
      local q, others = usage[i], ''
      if q[5] + q[6] + q[7] + q[8] + q[9] + q[10] + q[11] + q[12] + q[13] + q[14] + q[15] + q[16] > 0 then
        others = pack('>I7I7I7I7I7I7I7I7I7I7I7I7', q[5], q[9], q[13], q[6], q[10], q[14], q[7], q[11], q[15], q[8], q[12], q[16])
      end
      local holds = q.holds and leases.pack(q.holds) or ''
      value = value .. pack('>I4I7I7I7I7I7I7I7Bc0I7I7I7Hc0', q.kind, q.start, q.until_time, q.epoch, q[1], q[2], q[3], q[4],
        #others, others, q.previous_start, q.previous_credit, q.previous_overage, #holds, holds)
      expiry = max(expiry, expiry_of(q))
    end
    if usage.drawn and usage.drawn[1] then
      value = value .. '\0\0\0\0' .. expiring.encode(usage.drawn)
    end
    return value, expiry
  end

  return quotas
end
