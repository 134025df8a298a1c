-- The usage of a Once limit, as in marks.go: { until_time, bits }. In this file p is a charge's params.

-- Few runs need these functions and making them takes time, so they are made on demand.
local function make_marks()
  local marks = {}

  -- Reads the rest of p from the batch, and returns the position after it. The mark is
  -- the bit with the value p.bit, in byte number p.byte.
  function marks.read_params(p, at)
    local mark
    mark, p.keep, at = read('>Hd', batch, at)
    p.index, p.byte, p.bit = mark + 2, floor(mark / 8) + 1, 2 ^ (mark % 8)
    return at
  end

  function marks.decode(value)
    local until_time = value and #value >= 7 and read('>I7', value) or 0
    return { until_time = until_time, bits = now < until_time and string.sub(value, 8) or '' }
  end

  function marks.level(usage, p)
    return floor((string.byte(usage.bits, p.byte) or 0) / p.bit) % 2
  end

  -- Adds amount to the mark's level or, if replace is set, puts it in its place.
  function marks.change(usage, p, amount, replace)
    local bits, before = usage.bits, marks.level(usage, p)
    local after = (replace and amount or before + amount) > 0 and 1 or 0
    if #bits < p.byte then
      bits = bits .. string.rep('\0', p.byte - #bits)
    end
    local byte = string.char(string.byte(bits, p.byte) + (after - before) * p.bit)
    usage.bits = string.sub(bits, 1, p.byte - 1) .. byte .. string.sub(bits, p.byte + 1)
    usage.until_time = max(usage.until_time, now + p.keep)
  end

  -- Returns the value to store, and when it expires.
  function marks.encode(usage)
    return pack('>I7', usage.until_time) .. usage.bits, usage.until_time
  end

  return marks
end
