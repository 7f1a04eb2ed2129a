-- Posts each mail to mailflock with rspamd's finding, and applies the answer. Goes in /etc/rspamd/plugins.d/.
-- If mailflock does not answer, the mail gets MAILFLOCK_FAIL and goes on as rspamd has decided.

if confighelp then return end

local http = require 'rspamd_http'
local logger = require 'rspamd_logger'
local lua_util = require 'lua_util'
local ucl = require 'ucl'
local util = require 'rspamd_util'

local NAME, HEADER = 'mailflock', 'X-Mailflock-Batch'
local settings = lua_util.override_defaults(
  { url = 'http://127.0.0.1:8425', stream = 'default', timeout = 2, hold_action = 'quarantine' },
  rspamd_config:get_all_opt(NAME) or {})

local IS_SPAM = { ['add header'] = true, ['rewrite subject'] = true, reject = true, quarantine = true, discard = true }
local IN_OUR_WORDS = { reject = 'reject', discard = 'reject', ['soft reject'] = 'defer', quarantine = 'hold' }
local IN_RSPAMDS_WORDS = { reject = 'reject', defer = 'soft reject', hold = (settings.hold_action:gsub('_', ' ')) }
local IS_BUILT_IN = lua_util.list_to_hash({ 'reject', 'soft reject', 'rewrite subject', 'add header', 'no action' })
-- A hold has no reply, or rspamd 3.9 to 4.1.0 would deliver the mail.
local REPLIES = { reject = 'Refused as part of batch %s', defer = 'Deferred as part of batch %s, try again later' }
-- Above that of rspamd's own modules, or a whitelist would deliver mail that is recorded as stopped.
local PRIORITY = 100
-- The rest of the time-out is for the post's way there and back.
local DEADLINE = 0.75 * settings.timeout
local MAX_RECIPIENTS, MAX_NAME_BYTES = 50000, 320

-- The envelope

-- mailflock refuses a post whose envelope is not text, and a sender must not escape a verdict that way.
local function as_text(value)
  value = value and tostring(value):sub(1, MAX_NAME_BYTES)
  return value and (util.is_valid_utf8(value) and value or value:gsub('[\128-\255]', '?')) or nil
end

local function as_address(text)
  local name, domain = text:match('^(.*)@([^@]*)$')
  return (name or text):gsub('[@<>,"]', '?') .. (domain and '@' .. domain:gsub('[<>,"]', '?') or '')
end

local function recipients_of(task)
  local all, kept = task:get_recipients({ 'smtp', 'orig' }) or {}, {}
  for at = 1, math.min(#all, MAX_RECIPIENTS) do kept[at] = as_address(as_text(all[at].addr)) end
  if #all > #kept then logger.warnx(task, 'left out %s recipients past the first %s', #all - #kept, #kept) end
  return kept[1] and kept
end

local function name_of_local_postfix()
  local output = io.popen('PATH=$PATH:/usr/sbin:/usr/local/sbin postconf -hx myhostname 2>/dev/null')
  if not output then return nil end
  local name = output:read('*l')
  output:close()
  return name
end

local default_server = settings.server or name_of_local_postfix()

-- MTA-Name is the mail server's host name, except on ports that are named for a role, such as ORIGINATING.
local function server_of(task)
  local name = as_text(task:get_request_header('MTA-Name'))
  return name and name:find('.', 1, true) and name or default_server
end

-- Returns the domain that rspamd's own checks found to bear From out, or '' if there is none.
local function authenticated_domain(task)
  local from = task:get_from({ 'mime', 'orig' })
  local domain = from and #from == 1 and (from[1].domain or ''):lower() or ''
  if domain == '' or task:has_symbol('DMARC_POLICY_ALLOW') then return domain end
  for _, failure in ipairs({ 'DMARC_POLICY_REJECT', 'DMARC_POLICY_QUARANTINE', 'DMARC_POLICY_SOFTFAIL' }) do
    if task:has_symbol(failure) then return '' end
  end
  for _, each in ipairs(task:get_dkim_results() or {}) do
    local signer = each.result == 'allow' and (each.domain or ''):lower()
    if signer and util.get_tld(signer) == util.get_tld(domain) then return signer end
  end
  return ''
end

-- A scan with rspamc or in the web interface is of no mail that is on its way.
local function is_trial(task)
  return tostring(task:get_request_header('User-Agent')) == 'rspamc'
    or task:get_worker():get_name() == 'controller' and not task:get_queue_id()
end

-- The actions

local function value_for(action, actions)
  return actions[action] or actions[(action:gsub(' ', '_'))]
end

local hold_action = IN_RSPAMDS_WORDS.hold
if not IS_BUILT_IN[hold_action] and not value_for(hold_action, rspamd_config:get_all_opt('actions') or {}) then
  logger.errx(rspamd_config, 'holds will be deferred, as local.d/actions.conf does not declare %s', hold_action)
  IN_RSPAMDS_WORDS.hold = 'soft reject'
elseif not IS_BUILT_IN[hold_action] then
  IN_OUR_WORDS[hold_action] = IN_OUR_WORDS[hold_action] or 'hold'
end
if ((rspamd_config:get_all_opt('worker') or {}).rspamd_proxy or {}).quarantine_on_reject then
  IN_OUR_WORDS.reject = 'hold'
end

-- Returns rspamd's action for one of ours. If this mail's settings switch that off, it is marked as spam.
local function action_for(task, ours)
  local action = IN_RSPAMDS_WORDS[ours]
  local is_off = action and value_for(action, (task:get_settings() or {}).actions or {}) == ucl.null
  return is_off and 'add header' or action
end

local function body_of(task)
  local from, ip, action = task:get_from({ 'smtp', 'orig' }), task:get_from_ip(), task:get_metric_action()
  local body = {
    message_base64 = tostring(util.encode_base64(task:get_content())),
    mail_from = from and from[1] and as_text(from[1].addr),
    recipients = recipients_of(task),
    client_address = ip and ip:is_valid() and ip:to_string() or nil,
    queue_id = as_text(task:get_queue_id()),
    server = server_of(task),
    user = as_text(task:get_user()),
    authenticated_domain = as_text(authenticated_domain(task)),
    spam = IS_SPAM[action] or false,
    filter_action = IN_OUR_WORDS[action],
    deadline = DEADLINE,
    detect_retry = true,
  }
  for ours in pairs(IN_RSPAMDS_WORDS) do body['on_' .. ours] = IN_OUR_WORDS[action_for(task, ours)] or 'tag' end
  return ucl.to_format(body, 'json-compact')
end

local function apply(task, answer)
  local batch, reason = answer.batch_id, answer.reason
  task:insert_result('MAILFLOCK', 1.0, batch, answer.action, reason)
  if not answer.shared then -- Or one customer's recipients would read another's name.
    task:set_milter_reply({ add_headers = { [HEADER] = string.format(
      '%s; size=%d; rate=%.2f; senders=%d; action=%s; reason=%s',
      batch, answer.batch_size, answer.batch_rate, answer.batch_senders, answer.action, reason) } })
  end
  local action
  if reason ~= 'filter' then
    action = action_for(task, reason:match('^unable:(.*)') or answer.action)
  elseif answer.action == 'hold' then
    action = task:get_metric_action() -- Once more, without any reply that rspamd has given it.
  end
  local reply = REPLIES[answer.action]
  if action then task:set_pre_result(action, reply and reply:format(batch), NAME, nil, PRIORITY) end
end

local function fail(task, cause)
  logger.warnx(task, 'mailflock did not take the mail: %s', cause)
  task:insert_result('MAILFLOCK_FAIL', 1.0)
end

local function ask(task)
  if task:has_header(HEADER) then task:set_milter_reply({ remove_headers = { [HEADER] = 0 } }) end
  local stream = task:get_user() and settings.outbound_stream or settings.stream
  local is_sent = http.request({
    task = task,
    url = string.format('%s/v1/mails?stream=%s&dry_run=%s', (settings.url:gsub('/$', '')), stream, is_trial(task)),
    headers = { Authorization = settings.token and 'Bearer ' .. settings.token },
    mime_type = 'application/json',
    body = body_of(task),
    timeout = settings.timeout,
    callback = function(problem, status, text)
      local parser = ucl.parser()
      local answer = not problem and parser:parse_string(tostring(text)) and parser:get_object()
      if type(answer) == 'table' and answer.mail_id then
        apply(task, answer)
      else
        fail(task, problem or type(answer) == 'table' and answer.detail or status)
      end
    end,
  })
  if not is_sent then fail(task, 'no connection') end
end

-- After every other postfilter, greylisting included, and also for mail that one of those has stopped.
-- With explicit_disable, it also runs under settings whose symbols_enabled do not list it.
local id = rspamd_config:register_symbol({
  name = 'MAILFLOCK', type = 'postfilter', priority = PRIORITY,
  flags = 'ignore_passthrough,explicit_disable,empty,nostat',
  callback = ask, score = 0.0, group = NAME, augmentations = { string.format('timeout=%f', settings.timeout) },
})
rspamd_config:register_symbol({
  name = 'MAILFLOCK_FAIL', type = 'virtual', parent = id, flags = 'explicit_disable', score = 0.0, group = NAME,
})
