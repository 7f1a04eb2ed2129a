-- Adds each mail to the fuzzy storage once it has been checked.
-- A request with a Digests header also gets the digests of its parts, by which later hits name it.

local function learn(task)
  local fuzzy = rspamd_plugins.fuzzy_check
  if task:get_request_header('Digests') then
    local digests = {}
    for _, datagram in ipairs(fuzzy.gen_hashes(task, 1, 1).window or {}) do
      -- The digest follows a head of 12 bytes, and a hit quotes its first 5.
      digests[#digests + 1] = ('%02x'):rep(5):format(tostring(datagram):byte(13, 17))
    end
    task:append_message(table.concat(digests, ' '), 'digests')
  end
  fuzzy.learn(task, 1, 1)
end

rspamd_config:register_symbol({ name = 'LEARN', type = 'postfilter', callback = learn })
