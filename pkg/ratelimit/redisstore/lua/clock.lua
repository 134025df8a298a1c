-- The time. After its first byte, every batch has one for tests, and the one that the replica expects.
-- If Redis's clock is over ten minutes from that, it has jumped, and must not begin a window or refill a bucket.
-- The script does not go by the expected time instead, because replicas may expect different ones.

local test_time, expected_time = struct.unpack('>dd', ARGV[1], 2)
local clock = redis.call('TIME')
local redis_time = clock[1] * 1e6 + clock[2]
if expected_time > 0 and (redis_time > expected_time + 600e6 or redis_time < expected_time - 600e6) then
  return redis.error_reply('WRONGCLOCK its clock is over ten minutes from the time of the other clocks')
end
local now = test_time > 0 and test_time or redis_time
