-- The time, which every batch has after its first byte: one for tests, and the one that the replica expects.
-- If Redis's clock is over a minute from that, it has jumped, and must not begin a window or refill a bucket.

local test_time, expected_time = struct.unpack('>dd', ARGV[1], 2)
local clock = redis.call('TIME')
local redis_time = clock[1] * 1e6 + clock[2]
if expected_time > 0 and (redis_time > expected_time + 60e6 or redis_time < expected_time - 60e6) then
  redis_time = expected_time
end
local now = test_time > 0 and test_time or redis_time
