-- Reading and writing keys. format1.lua can stand in for this file.

local function load_values()
  return call('MGET', unpack(KEYS))
end

local function save_value(k, value, milliseconds)
  call('SET', KEYS[k], value, 'PX', milliseconds)
end
