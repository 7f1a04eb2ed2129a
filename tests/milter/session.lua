-- For miltertest. Two mails of one template, with an aborted one between them.
local function step(connection, problem)
  assert(problem == nil, problem)
  assert(mt.getreply(connection) == SMFIR_CONTINUE, "the milter did not go on")
end

local function begin(connection, number)
  mt.macro(connection, SMFIC_MAIL, "i", "MILTERTEST" .. number)
  step(connection, mt.mailfrom(connection, "<shop@example.org>"))
  step(connection, mt.rcptto(connection, "<reader" .. number .. "@example.net>"))
  step(connection, mt.header(connection, "From", "shop@example.org"))
  step(connection, mt.header(connection, "Subject", "Your order " .. number))
end

local function finish(connection)
  step(connection, mt.bodystring(connection, text))
  step(connection, mt.eom(connection))
  mt.echo(mt.getheader(connection, "X-Mailflock-Batch", 0))
end

local connection = assert(mt.connect(address))
assert(mt.negotiate(connection, nil, nil, nil) == nil)
assert(mt.test_action(connection, SMFIF_QUARANTINE))
assert(not mt.test_action(connection, SMFIF_CHGBODY))
assert(mt.conninfo(connection, "client.example.org", "192.0.2.1") == nil)

begin(connection, 1)
step(connection, mt.header(connection, "X-Mailflock-Batch", "forged"))
finish(connection)
assert(mt.eom_check(connection, MT_HDRDELETE), "the forged header stayed")

begin(connection, 2)
assert(mt.abort(connection) == nil)

begin(connection, 3)
finish(connection)
mt.disconnect(connection)
