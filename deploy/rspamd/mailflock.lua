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
local IN_RSPAMDS_WORDS = { reject = 'reject', defer = 'soft reject', hold = settings.hold_action }
local REPLIES = {
  reject = 'Refused as part of batch %s',
  defer = 'Deferred as part of batch %s, try again later',
  hold = 'mailflock batch %s',
}
-- Above that of rspamd's own modules, or a whitelist would deliver mail that is recorded as stopped.
local PRIORITY = 100
local MAX_RECIPIENTS, MAX_NAME_BYTES = 1000, 320

-- mailflock refuses a post whose envelope is not text, and a sender must not escape a verdict that way.
local function as_text(value)
  value = value and tostring(value):sub(1, MAX_NAME_BYTES)
  return value and (util.is_valid_utf8(value) and value or value:gsub('[\128-\255]', '?')) or nil
end

local function as_address(text)
  local name, domain = text:match('^(.*)@([^@]*)$')
  return (name or text):gsub('[@<>,"]', '?') .. (domain and '@' .. domain:gsub('[<>,"]', '?') or '')
end

local function body_of(task)
  local from, ip, action, recipients = task:get_from({ 'smtp', 'orig' }), task:get_from_ip(), task:get_metric_action(), {}
  for at, each in ipairs(task:get_recipients({ 'smtp', 'orig' }) or {}) do
    if at <= MAX_RECIPIENTS then recipients[at] = as_address(as_text(each.addr)) end
  end
  return ucl.to_format({
    message_base64 = tostring(util.encode_base64(task:get_content())),
    mail_from = from and from[1] and as_text(from[1].addr),
    recipients = recipients[1] and recipients,
    client_address = ip and ip:is_valid() and ip:to_string() or nil,
    queue_id = as_text(task:get_queue_id()),
    server = as_text(task:get_request_header('MTA-Name')),
    user = as_text(task:get_user()),
    spam = IS_SPAM[action] or false,
    filter_action = IN_OUR_WORDS[action],
    detect_retry = true,
  }, 'json-compact')
end

local function apply(task, answer)
  local batch = answer.batch_id
  if type(batch) ~= 'string' then batch = '-' end
  task:insert_result('MAILFLOCK', 1.0, batch, answer.action, answer.reason)
  if answer.batch_size then
    task:set_milter_reply({ add_headers = { [HEADER] = string.format(
      '%s; size=%d; rate=%.2f; senders=%d; action=%s; reason=%s',
      batch, answer.batch_size, answer.batch_rate, answer.batch_senders, answer.action, answer.reason) } })
  end
  if not REPLIES[answer.action] or answer.reason == 'filter' then return end
  local action, reply = IN_RSPAMDS_WORDS[answer.action], REPLIES[answer.action]:format(batch)
  if not pcall(task.set_pre_result, task, action, reply, NAME, nil, PRIORITY) then
    logger.errx(task, 'deferring, as the action %s is not declared in local.d/actions.conf', action)
    task:set_pre_result('soft reject', REPLIES.defer:format(batch), NAME, nil, PRIORITY)
  end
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
    url = string.format('%s/v1/mails?stream=%s', (settings.url:gsub('/$', '')), stream),
    headers = { Authorization = settings.token and 'Bearer ' .. settings.token },
    mime_type = 'application/json',
    body = body_of(task),
    timeout = settings.timeout,
    callback = function(problem, status, text)
      local parser = ucl.parser()
      local answer = not problem and parser:parse_string(tostring(text)) and parser:get_object()
      -- A 503 has the action too, if only storing the mail failed.
      if type(answer) == 'table' and answer.action then
        apply(task, answer)
      else
        fail(task, problem or type(answer) == 'table' and answer.detail or status)
      end
    end,
  })
  if not is_sent then fail(task, 'no connection') end
end

-- After every other postfilter, greylisting included, and also for mail that one of those has stopped.
local id = rspamd_config:register_symbol({
  name = 'MAILFLOCK', type = 'postfilter', priority = PRIORITY, flags = 'ignore_passthrough,empty,nostat',
  callback = ask, score = 0.0, group = NAME, augmentations = { string.format('timeout=%f', settings.timeout) },
})
rspamd_config:register_symbol({ name = 'MAILFLOCK_FAIL', type = 'virtual', parent = id, score = 0.0, group = NAME })
