-- The end of the script that movestart.lua begins.

local name, stored = tonumber(ARGV[1]), command('GET', KEYS[2])
if ARGV[5] == '0' and usage_in(stored, name) then
  return 0
end
local value, expiry = with_usage(stored, name, ARGV[2], tonumber(ARGV[3]))
command('SET', KEYS[2], value, 'PX', string.format('%d', floor((expiry - now) / 1000) + 2))
return 1
