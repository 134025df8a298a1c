-- The script decides a batch of requests, in order, each all or nothing. It is
-- the files of this folder joined, as script.go says.
--
-- KEYS     every key that the batch touches, once, perhaps after one that a proxy routes by
-- ARGV[1]  the batch, as pack.go writes it
--
-- It returns the values that it found and then the time or, for one key, perhaps
-- the time and the value in one string. From those Go works out every result, so
-- the script only drains, compares and writes. It mirrors package ratelimit,
-- whose names and units it shares.

local read, pack, call, format, floor = struct.unpack, struct.pack, redis.call, string.format, math.floor

local MILLION, DAY, MAX_AMOUNT = 1e6, 86400e6, 4503599627e6
local HORIZON = 3153600000e6 -- a century

local batch, KEYS = ARGV[1], KEYS
local routed, test_time, key_count, after_plain, plain, position = read('>BdHI4B', batch)
if routed == 1 then table.remove(KEYS, 1) end

local clock = call('TIME')
local redis_time = clock[1] * MILLION + clock[2]
local now = test_time > 0 and test_time or redis_time
