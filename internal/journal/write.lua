-- One step of a write to the journal. It returns 1 if done and 0 on a conflict.
-- Any step may arrive twice, because the client resends after a lost reply.
local list, claim, draft = KEYS[1], KEYS[2], KEYS[3]
local step, old, claimant, claim_ms, head, entry = unpack(ARGV)

local current = redis.call('LINDEX', list, 0) or ''
local holder = redis.call('GET', claim) or ''

if head ~= '' and current == head then
  return 1
end
if holder ~= claimant and not (step == 'claim' and holder == '') then
  return 0
end
if step == 'abandon' or current ~= old then
  if holder ~= '' then
    redis.call('UNLINK', claim, draft)
  end
  return 0
end

if step == 'append' then
  if current == '' then
    redis.call('RPUSH', list, head, entry)
  else
    redis.call('RPUSH', list, entry)
    redis.call('LSET', list, 0, head)
  end
  return 1
end

if step == 'claim' then
  redis.call('SET', claim, claimant, 'PX', claim_ms)
  redis.call('UNLINK', draft)
  redis.call('RPUSH', draft, '') -- the place of the head
elseif redis.call('EXISTS', draft) == 0 then
  redis.call('UNLINK', claim) -- the draft was evicted
  return 0
elseif step == 'swap' then
  redis.call('LSET', draft, 0, head)
  redis.call('PERSIST', draft)
  redis.call('UNLINK', list, claim)
  redis.call('RENAME', draft, list)
  return 1
elseif redis.call('LINDEX', draft, -1) ~= entry then
  redis.call('RPUSH', draft, entry)
end
redis.call('PEXPIRE', claim, claim_ms)
redis.call('PEXPIRE', draft, claim_ms)
return 1
