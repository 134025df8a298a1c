-- Reading and writing keys. format1.lua can stand in for this file.

local function load_values()
  return command('MGET', unpack(KEYS))
end

local function save_value(key_number, value, milliseconds)
  command('SET', KEYS[key_number], value, 'PX', milliseconds)
end
