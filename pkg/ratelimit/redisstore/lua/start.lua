-- The script decides a batch of requests, in order, each all or nothing. It is
-- files of this folder joined, as script.go says.
--
-- KEYS     every key that the batch touches, once, perhaps after one that a proxy routes by
-- ARGV[1]  the batch, as pack.go writes it
--
-- It returns a list: the value that it found under each key, and then its time.
-- For a batch of one key, the fast path returns one string: the time, then the value.
-- If its time lies outside the windows that it was sent, it does nothing, and the error CLOCK has that time.
-- Go works out every result from those, so the script only drains, compares and writes.
--
-- It repeats the arithmetic of package internal/step, with the same names and units.
-- Times are microseconds. Amounts are millionths in a bucket, and whole costs in a window.

local read, pack, command, format, floor = struct.unpack, struct.pack, redis.call, string.format, math.floor

local MILLION, DAY, MAX_AMOUNT = 1e6, 86400e6, 4503599627e6
local LONGEST_WAIT = 3153600000e6 -- a century

local batch, KEYS = ARGV[1], KEYS
-- position is the next byte of batch to read. spend_position is where the part for spend.lua begins.
local has_routing_key, _, _, key_count, spend_position, fast_path, position = read('>BddHI4B', batch)
if has_routing_key == 1 then table.remove(KEYS, 1) end
