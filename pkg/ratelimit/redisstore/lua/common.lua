-- What the files after this one share.

local min, max = math.min, math.max

local function clamp(amount)
  return amount < 0 and 0 or amount > MAX_AMOUNT and MAX_AMOUNT or amount
end
